//go:build linux

// Bench measures midwatch beside pueue, supervisord and xargs, in one run. It
// leaves out a peer that is not on PATH. docs/benchmarks.md has the method.
//
//	go run ./tools/bench [-only REGEXP] [-rounds N] [BINARY | CHECKOUT]...
//
// Each argument is a midwatch to measure: a binary, or a checkout, which is built as a release is. The
// default is the current folder. Several take turns at each measure, so the machine's drift affects all alike.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/midwatch/midwatch/internal/base/units"
)

var measures = []struct {
	name string
	take func(*bench)
}{
	{"version", startTime},
	{"adds", singleAdds},
	{"rate", rate},
	{"isolation", isolation},
	{"follower", follower},
	{"holding", holding},
	{"hang", hang},
	{"stream", stream},
	{"line", longLine},
	{"scale", scale},
}

func main() {
	only := flag.String("only", "", "take only the measures whose names match `REGEXP`")
	rounds := flag.Int("rounds", 1, "take each measure `N` times")
	flag.Parse()
	log.SetFlags(0)
	sources := flag.Args()
	if len(sources) == 0 {
		sources = []string{"."}
	}
	chosen, err := regexp.Compile(*only)
	if err == nil {
		err = run(chosen, *rounds, sources)
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(chosen *regexp.Regexp, rounds int, sources []string) (err error) {
	defer catchFailure(&err)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir := must(os.MkdirTemp("", "midwatch-bench-"))
	defer os.RemoveAll(dir)

	var benches []*bench
	for _, source := range sources {
		b := &bench{ctx: ctx, dir: dir}
		b.binary = b.binaryOf(source)
		show(source, "a binary of %s", units.Size(must(os.Stat(b.binary)).Size()).About())
		benches = append(benches, b)
	}
	for _, m := range measures {
		if !chosen.MatchString(m.name) {
			continue
		}
		for range rounds {
			for i, b := range benches {
				fmt.Printf("\n%s: %s\n", m.name, sources[i])
				m.take(b)
			}
		}
	}
	return nil
}

// binaryOf returns the path of a binary, and builds one if source is a checkout.
func (b *bench) binaryOf(source string) string {
	if !must(os.Stat(source)).IsDir() {
		return must(filepath.Abs(source))
	}
	binary := filepath.Join(must(os.MkdirTemp(b.dir, "")), "midwatch")
	build := exec.CommandContext(b.ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, "./cmd/midwatch")
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		check(fmt.Errorf("cannot build midwatch in %s, which must be the top of a checkout: %w\n%s", source, err, out))
	}
	return binary
}
