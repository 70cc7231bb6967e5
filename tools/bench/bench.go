//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/files"
	"github.com/midwatch/midwatch/internal/base/proc"
)

// bench measures one binary. Any error ends the whole run, so must and check panic with a failure.
type bench struct {
	ctx         context.Context
	dir, binary string
}

type failure struct{ error }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// catchFailure, when deferred, turns the panic of must or check into an error.
func catchFailure(err *error) {
	cause := recover()
	if f, ours := cause.(failure); ours {
		*err = f.error
	} else if cause != nil {
		panic(cause)
	}
}

// box is a scratch home with an environment of its own. Every process started in a box inherits its marker.
type box struct {
	ctx context.Context
	dir string
	env proc.Env

	// The supervisor that runs in the box, if one does: the command line of its client, and its daemon's process.
	client []string
	pid    int
}

func (b *bench) box() *box {
	dir := must(os.MkdirTemp(b.dir, ""))
	env := proc.Env{"PATH=/usr/bin:/bin", "HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "USER=bench", "BENCH=" + dir}
	return &box{ctx: b.ctx, dir: dir, env: env}
}

// close kills the box's processes, but leaves its files until the benchmark ends. After many are deleted,
// ext4 without a journal is slow to make others, which the next measure would pay for.
func (x *box) close() {
	_, _ = proc.Sweep(context.Background(), proc.Marked("BENCH="+x.dir), 0) // Only a cancelled context fails a sweep.
}

func (x *box) path(name string) string { return filepath.Join(x.dir, name) }

func (x *box) write(name, content string) string {
	check(os.WriteFile(x.path(name), []byte(content), 0o700))
	return x.path(name)
}

func (x *box) command(argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(x.ctx, argv[0], argv[1:]...)
	cmd.Dir = x.dir
	cmd.Env = x.env
	return cmd
}

func (x *box) run(argv ...string) string {
	cmd := x.command(argv...)
	stderr := new(strings.Builder)
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%q: %w\n%s", argv, cmp.Or(x.ctx.Err(), err), stderr))
	}
	return string(out)
}

// call runs the supervisor's client.
func (x *box) call(args ...string) string { return x.run(slices.Concat(x.client, args)...) }

// daemon starts a program that lives until the box closes, and waits until ready succeeds.
func (x *box) daemon(argv []string, ready func() bool) int {
	cmd := x.command(argv...)
	check(cmd.Start())
	go func() { _ = cmd.Wait() }()
	x.await(ready)
	return cmd.Process.Pid
}

// await polls seldom, so as to take little CPU from what is measured. No measured time depends on the polling.
func (x *box) await(condition func() bool) {
	for began := time.Now(); !condition(); {
		x.rest(500 * time.Millisecond)
		if time.Since(began) > 10*time.Minute {
			check(fmt.Errorf("gave up waiting in %s", x.dir))
		}
	}
}

func (x *box) rest(d time.Duration) {
	select {
	case <-x.ctx.Done():
		check(x.ctx.Err())
	case <-time.After(d):
	}
}

// stamps reads the times that children have written with `date +%s%N`.
func (x *box) stamps(name string) (times []time.Time) {
	for line := range strings.Lines(files.Tail(x.path(name), 1<<20)) {
		var nanos int64
		must(fmt.Sscan(line, &nanos))
		times = append(times, time.Unix(0, nanos))
	}
	return times
}

// medianTime runs a command so many times, and returns the median of the times that it took.
func (x *box) medianTime(calls int, argv ...string) time.Duration {
	var times []time.Duration
	for range calls {
		began := time.Now()
		x.run(argv...)
		times = append(times, time.Since(began))
	}
	return median(times)
}

func median(all []time.Duration) time.Duration { return slices.Sorted(slices.Values(all))[len(all)/2] }

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func show(what, format string, args ...any) {
	fmt.Printf("  %-44s %s\n", what, fmt.Sprintf(format, args...))
}

// judge shows whether an aim is met.
func judge(met bool, format string, args ...any) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	fmt.Printf("  %-7s%s\n", verdict, fmt.Sprintf(format, args...))
}
