package subject

import (
	"bytes"
	"encoding/binary"
	"os"
)

// databaseSize is the size that a SQLite file would have after a checkpoint. The
// write-ahead log holds a page many times over, so adding the two files would be unfair.
func databaseSize(path string) (float64, error) {
	const logHeader, frameHeader = 32, 24
	file, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	log, err := os.ReadFile(path + "-wal")
	size := int(file.Size())
	if err != nil || len(log) < logHeader {
		return float64(size), err
	}
	page, salt := int(binary.BigEndian.Uint32(log[8:])), log[16:24]
	// Frames with another salt are left over from before the log last started again.
	for frames := log[logHeader:]; len(frames) >= frameHeader+page && bytes.Equal(frames[8:16], salt); frames = frames[frameHeader+page:] {
		// A commit's last frame has the database's size in pages.
		if pages := int(binary.BigEndian.Uint32(frames[4:])); pages > 0 {
			size = pages * page
		}
	}
	return float64(size), nil
}
