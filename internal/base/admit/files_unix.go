//go:build unix

package admit

import "syscall"

func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 2 * maxConnections
	}
	return int(min(limit.Cur, 2*maxConnections))
}
