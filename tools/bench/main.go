//go:build linux

// Bench measures midwatch beside pueue, supervisord and xargs, in one run. It
// leaves out a peer that is not on PATH. docs/benchmarks.md has the method.
//
//	go run ./tools/bench [-only REGEXP] [-midwatch BINARY]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
)

// measures are in the order of the docs' table.
var measures = []struct {
	name string
	take func(*bench)
}{
	{"rate", rate}, {"follower", follower}, {"holding", holding}, {"hang", hang}, {"stream", stream}, {"line", longLine}, {"scale", scale},
}

func main() {
	only := flag.String("only", "", "take only the measures whose names match `REGEXP`")
	binary := flag.String("midwatch", "", "measure this `BINARY` (default: one built from the checkout, as a release is)")
	flag.Parse()
	log.SetFlags(0)
	chosen, err := regexp.Compile(*only)
	if err == nil {
		err = run(chosen, *binary)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(chosen *regexp.Regexp, binary string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "midwatch-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary == "" {
		binary = filepath.Join(dir, "midwatch")
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "./cmd/midwatch")
		if build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr; build.Run() != nil {
			return errors.New("cannot build midwatch; run this at the top of its checkout")
		}
	}
	b := &bench{ctx: ctx, dir: dir}
	if b.binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	for _, m := range measures {
		if chosen.MatchString(m.name) && err == nil {
			fmt.Printf("\n%s\n", m.name)
			err = b.try(m.take)
		}
	}
	return err
}
