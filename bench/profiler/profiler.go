//go:build profiler

// Under -profile, the benchmark compiles this file into cmd/gatepost with `go
// build -overlay`. So a profile is of the real command, which has no such route.

package main

import (
	"bytes"
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"
	"runtime/pprof"
)

func init() {
	// pprof's own route must be told beforehand how long the work will take.
	var cpu bytes.Buffer
	http.HandleFunc("/cpu/start", func(w http.ResponseWriter, _ *http.Request) {
		if err := pprof.StartCPUProfile(&cpu); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})
	http.HandleFunc("/cpu/stop", func(w http.ResponseWriter, _ *http.Request) {
		pprof.StopCPUProfile()
		_, _ = cpu.WriteTo(w)
	})
	if addr := os.Getenv("BENCH_PROFILER"); addr != "" {
		go func() { log.Fatal(http.ListenAndServe(addr, nil)) }()
	}
}
