//go:build linux

package faults

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"time"
)

// wallEpoch is the seconds from 1885, where a time.Time counts from, to 1970. time.Now adds it to the system's clock.
const wallEpoch = 2_682_288_000

// writeSkewed copies a Go program for amd64, with the constant in its time.Now
// changed so that its wall clock is off by skew. Go reads the clock without
// libc, so libfaketime cannot do this. The monotonic clock stays true.
func writeSkewed(from, to string, skew time.Duration) error {
	image, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	code, err := machineCode(image, "time.Now")
	if err != nil {
		return err
	}
	constant := binary.LittleEndian.AppendUint32(nil, wallEpoch)
	at := bytes.Index(code, constant)
	if at < 0 || bytes.Count(code, constant) > 1 {
		return errors.New("this release of Go compiles time.Now differently: adapt writeSkewed")
	}
	binary.LittleEndian.PutUint32(code[at:], uint32(wallEpoch+int64(skew.Seconds())))
	return os.WriteFile(to, image, 0o700)
}

// machineCode is the part of an ELF image that holds a function.
func machineCode(image []byte, function string) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		return nil, err
	}
	symbols, _ := file.Symbols()
	at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })
	if at < 0 {
		return nil, errors.New("the binary has no symbols: build it without -ldflags=-s")
	}
	symbol := symbols[at]
	section := file.Sections[symbol.Section]
	return image[symbol.Value-section.Addr+section.Offset:][:symbol.Size], nil
}
