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

const tasks, parallel = 1000, 16

// rate times trivial tasks from the first submission to the last one's end.
func rate(b *bench) {
	took := func(what string, x interface{ close() }, submit func() (end time.Time)) time.Duration {
		defer x.close()
		began := time.Now()
		d := submit().Sub(began)
		show(what, "%.1f s, %.0f a second", d.Seconds(), tasks/d.Seconds())
		return d
	}
	x := b.box()
	took("xargs", x, func() time.Time {
		x.run("/bin/sh", "-c", fmt.Sprintf("seq %d | xargs -n 1 -P %d true", tasks, parallel))
		return time.Now()
	})
	m := b.midwatch(parallel)
	from := took("midwatch add --from", m, func() time.Time {
		m.addAll(tasks, "true")
		return m.finished(1, tasks)
	})
	m = b.midwatch(parallel)
	each := took("midwatch, one add each", m, func() time.Time {
		for range tasks {
			m.call("add", "--", "true")
		}
		return m.finished(1, tasks)
	})
	if p := b.pueue(parallel); p != nil {
		theirs := took("pueue, one add each", p, func() time.Time {
			for range tasks {
				p.call("add", "true")
			}
			var ends []time.Time
			p.await(func() bool { ends, _ = p.pueueEnds(); return len(ends) == tasks })
			return slices.MaxFunc(ends, time.Time.Compare)
		})
		judge(theirs >= 3*from, "add --from has %.2f times pueue's rate; the aim is 3", theirs.Seconds()/from.Seconds())
		judge(2*theirs >= 3*each, "one add each has %.2f times pueue's rate; the aim is 1.5", theirs.Seconds()/each.Seconds())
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
	x, m := b.box(), b.midwatch(0)
	defer x.close()
	defer m.close()
	script := x.write("hop", hop)
	names, boxes := []string{"midwatch", "xargs"}, []*box{m.box, x}
	chain := func(p *peer, firstID int, command ...string) {
		p.call(append([]string{"add"}, command...)...)
		for id := range hops {
			p.call(append([]string{"add", "--after", strconv.Itoa(firstID + id)}, command...)...)
		}
	}
	if p := b.supervisord(script, 1); p != nil {
		defer p.close()
		names, boxes = append(names, "supervisord"), append(boxes, p.box)
	}
	if p := b.pueue(1); p != nil {
		defer p.close()
		chain(p, 0, "--", script)
		names, boxes = append(names, "pueue"), append(boxes, p.box)
	}
	chain(&m.peer, 1, "--", script)
	x.run("/bin/sh", "-c", fmt.Sprintf("seq 0 %d | xargs -n 1 %s", hops, script))

	delays := map[string]time.Duration{}
	for i, x := range boxes {
		x.await(func() bool { return len(x.stamps("starts")) > hops })
		starts, ends := x.stamps("starts"), x.stamps("ends")
		var all []time.Duration
		for n := range hops {
			all = append(all, starts[n+1].Sub(ends[n]))
		}
		delays[names[i]] = median(all)
		show(names[i], "%.1f ms", millis(median(all)))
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
	check(os.Mkdir(m.path("still"), 0o700)) // Where they work no file changes, or that would be a sign of work.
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
		each := m.finished(history+1, tasks).Sub(began) / tasks
		show(fmt.Sprintf("%d queued, %d finished", queued, history), "%.1f ms a task", millis(each))
		return each
	}
	base := cost(10_000, 10_000)
	for _, larger := range []struct {
		what string
		cost time.Duration
	}{{"queue", cost(10_000, 100_000)}, {"history", cost(100_000, 10_000)}} {
		judge(2*larger.cost <= 3*base, "ten times the %s costs %.2f times as much; the aim is 1.5", larger.what, millis(larger.cost)/millis(base))
	}
}
