//go:build linux || darwin || freebsd

package database

import "syscall"

// diskSpace measures the disk that holds a file. Both figures are 0 if it cannot.
func diskSpace(file string) (free, total int64) {
	var disk syscall.Statfs_t
	if syscall.Statfs(file, &disk) != nil {
		return 0, 0
	}
	return int64(disk.Bavail) * int64(disk.Bsize), int64(disk.Blocks) * int64(disk.Bsize) //nolint:unconvert // the types differ by system
}
