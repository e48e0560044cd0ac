//go:build !(linux || darwin || freebsd)

package database

func diskSpace(string) (free, total int64) { return 0, 0 }
