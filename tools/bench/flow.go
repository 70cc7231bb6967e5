//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// The measures of how tasks flow.

const (
	manyTasks = 1000
	fewTasks  = 300
	parallel  = 16
)

// startTime times the command that does least, which is what every other command pays to start.
func startTime(b *bench) {
	const calls = 301
	x := b.box()
	defer x.close()
	show("midwatch version", "%.1f ms", millis(x.medianTime(calls, b.binary, "version")))
	if paths := installed("pueue"); paths != nil {
		show("pueue --version", "%.1f ms", millis(x.medianTime(calls, paths[0], "--version")))
	}
}

// timeTasks shows and returns the time from the first submission to the last task's end, which submit returns.
func timeTasks(what string, tasks int, submit func() (end time.Time)) time.Duration {
	began := time.Now()
	took := submit().Sub(began)
	show(what, "%.1f s, %.0f a second", took.Seconds(), float64(tasks)/took.Seconds())
	return took
}

// compareSingleAdds gives midwatch and pueue trivial tasks with one add each. It returns pueue's time, or 0.
func compareSingleAdds(b *bench, tasks int) (theirs time.Duration) {
	m := b.midwatch(parallel)
	ours := func() time.Duration {
		defer m.close()
		return timeTasks("midwatch, one add each", tasks, func() time.Time {
			for range tasks {
				m.call("add", "--", "true")
			}
			return m.finished(1, tasks)
		})
	}()
	p := b.pueue(parallel)
	if p == nil {
		return 0
	}
	defer p.close()
	theirs = timeTasks("pueue, one add each", tasks, func() time.Time {
		for range tasks {
			p.call("add", "true")
		}
		var ends []time.Time
		p.await(func() bool {
			ends, _ = pueueEnds(p)
			return len(ends) == tasks
		})
		return slices.MaxFunc(ends, time.Time.Compare)
	})
	judge(2*theirs >= 3*ours, "one add each has %.2f times pueue's rate; the aim is 1.5", theirs.Seconds()/ours.Seconds())
	return theirs
}

// singleAdds uses a short queue, where pueue is at its fastest.
func singleAdds(b *bench) { compareSingleAdds(b, fewTasks) }

// rate uses a long queue, which midwatch also gets from one file.
func rate(b *bench) {
	theirs := compareSingleAdds(b, manyTasks)
	x := b.box()
	defer x.close()
	timeTasks("xargs", manyTasks, func() time.Time {
		x.run("/bin/sh", "-c", fmt.Sprintf("seq %d | xargs -n 1 -P %d true", manyTasks, parallel))
		return time.Now()
	})
	m := b.midwatch(parallel)
	defer m.close()
	ours := timeTasks("midwatch add --from", manyTasks, func() time.Time {
		m.addAll(manyTasks, "true")
		return m.finished(1, manyTasks)
	})
	if theirs > 0 {
		judge(theirs >= 3*ours, "add --from has %.2f times pueue's rate; the aim is 3", theirs.Seconds()/ours.Seconds())
	}
}

const hops = 15

// hop stamps its own start and end. Its length varies, so that it falls anywhere in a supervisor's round of polling.
const hop = `#!/bin/sh
date +%s%N >> "$BENCH/starts"
sleep "1.$(($(wc -l < "$BENCH/starts") * 37 % 90 + 10))"
date +%s%N >> "$BENCH/ends"
`

// follower has a chain of hops run under each supervisor, all at once: they mostly sleep.
func follower(b *bench) {
	x := b.box()
	defer x.close()
	m := b.midwatch(0)
	defer m.close()
	script := x.write("hop", hop)
	type contender struct {
		name string
		box  *box
	}
	contenders := []contender{{"midwatch", m.box}, {"xargs", x}}
	chain := func(p *box, firstID int, command ...string) {
		p.call(append([]string{"add"}, command...)...)
		for id := range hops {
			p.call(append([]string{"add", "--after", strconv.Itoa(firstID + id)}, command...)...)
		}
	}
	if p := b.supervisord(script, 1); p != nil {
		defer p.close()
		contenders = append(contenders, contender{"supervisord", p})
	}
	if p := b.pueue(1); p != nil {
		defer p.close()
		chain(p, 0, "--", script)
		contenders = append(contenders, contender{"pueue", p})
	}
	chain(m.box, 1, "--", script)
	x.run("/bin/sh", "-c", fmt.Sprintf("seq 0 %d | xargs -n 1 %s", hops, script))

	delays := map[string]time.Duration{}
	for _, c := range contenders {
		c.box.await(func() bool { return len(c.box.stamps("starts")) > hops })
		starts, ends := c.box.stamps("starts"), c.box.stamps("ends")
		var all []time.Duration
		for n := range hops {
			all = append(all, starts[n+1].Sub(ends[n]))
		}
		delays[c.name] = median(all)
		show(c.name, "%.1f ms", millis(median(all)))
	}
	if theirs := delays["pueue"]; theirs > 0 {
		judge(5*delays["midwatch"] <= theirs, "the delay is %.2f of pueue's; the aim is 0.2", millis(delays["midwatch"])/millis(theirs))
	}
}

// hang times how long after its limit a silent command gets its signal.
func hang(b *bench) {
	const runs, idle = 10, 3 * time.Second
	m := b.midwatch(0)
	defer m.close()
	check(os.Mkdir(m.path("still"), 0o700)) // The runs work in a folder where nothing changes, since a change is a sign of work.
	for range runs {
		m.call("add", "--repo", "still", "--idle", idle.String(), "--attempts", "1", "--", "/bin/sh", "-c",
			`trap 'date +%s%N >> "$BENCH/$MIDWATCH_TASK_ID"; exit' TERM; date +%s%N | tee "$BENCH/$MIDWATCH_TASK_ID"; sleep 100 & wait`)
	}
	var late []time.Duration
	for id := range runs {
		name := strconv.Itoa(id + 1)
		m.await(func() bool { return len(m.stamps(name)) == 2 })
		late = append(late, m.stamps(name)[1].Sub(m.stamps(name)[0])-idle)
	}
	show("midwatch", "median %.0f ms, worst %.0f ms", millis(median(late)), millis(slices.Max(late)))
	judge(slices.Max(late) < time.Second, "the aim is under 1 s")
}

// scale compares the cost of a task with ten times the queue behind it, and with ten times the history before it.
func scale(b *bench) {
	cost := func(history fleet.TaskID, queued int) time.Duration {
		m := b.midwatch(parallel)
		defer m.close()
		m.history(history)
		m.call("pause")
		m.addAll(queued, "true")
		began := time.Now()
		m.call("resume")
		each := m.finished(history+1, manyTasks).Sub(began) / manyTasks
		show(fmt.Sprintf("%d queued, %d finished", queued, history), "%.1f ms a task", millis(each))
		return each
	}
	base := cost(10_000, 10_000)
	for _, larger := range []struct {
		what string
		cost time.Duration
	}{{"queue", cost(10_000, 100_000)}, {"history", cost(100_000, 10_000)}} {
		ratio := millis(larger.cost) / millis(base)
		judge(ratio <= 1.5, "ten times the %s costs %.2f times as much; the aim is 1.5", larger.what, ratio)
	}
}
