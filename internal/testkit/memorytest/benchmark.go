package memorytest

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/midwatch/midwatch/memory"
)

const (
	benchEntries = 100_000
	vocabulary   = 50_000
)

// Benchmark fills an empty store through Remember, then times kinds of query.
func Benchmark(b *testing.B, store *memory.Store) {
	c := newCorpus()
	types := []memory.Type{memory.Episodic, memory.Semantic, memory.Procedural, memory.Working}
	entry := func() memory.Entry {
		return memory.Entry{
			Content:    c.text(8 + c.rand.IntN(33)),
			Type:       types[c.rand.IntN(len(types))],
			Tags:       []string{word(vocabulary + c.rand.IntN(20))},
			Importance: c.rand.Float64(),
		}
	}
	for range benchEntries {
		remember(b, store, entry())
	}
	for _, kind := range []struct {
		name  string
		query func() memory.Query
	}{
		{"3 words", func() memory.Query { return memory.Query{Text: c.text(3)} }},
		{"10 words", func() memory.Query { return memory.Query{Text: c.text(10)} }},
		{"5 of the 50 commonest", func() memory.Query { return memory.Query{Text: c.common(5, 50)} }},
		{"10 words by type and tag", func() memory.Query {
			return memory.Query{Text: c.text(10), Type: memory.Procedural, Tags: []string{word(vocabulary)}}
		}},
		{"300 words", func() memory.Query { return memory.Query{Text: c.text(300)} }},
		{"10000 words", func() memory.Query { return memory.Query{Text: c.text(10_000)} }},
	} {
		b.Run(kind.name, func(b *testing.B) {
			c.seed.Seed(3, 4) // The same queries on every run, and none a copy of an entry.
			measure(b, kind.query, func(q memory.Query) {
				if len(recall(b, store, q)) == 0 {
					b.Fatalf("%.60q found nothing", q.Text)
				}
			})
		})
	}
	c.seed.Seed(5, 6)
	b.Run("remember", func(b *testing.B) { measure(b, entry, func(e memory.Entry) { remember(b, store, e) }) })
}

// measure times use on a fresh input each turn, and reports the spread too.
func measure[T any](b *testing.B, input func() T, use func(T)) {
	var times []time.Duration
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		in := input()
		b.StartTimer()
		cpuBefore := cpuTime(b)
		start := time.Now()
		use(in)
		times = append(times, time.Since(start))
		cpu += cpuTime(b) - cpuBefore
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
	b.ReportMetric(cpu.Seconds()*1000/float64(len(times)), "cpu-ms/op")
}

// cpuTime returns this process's CPU time, which other load on the host hardly changes.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// corpus writes text whose words follow Zipf's law. None is a stop word, so the
// commonest are in most entries and have to be dealt with.
type corpus struct {
	seed *rand.PCG
	rand *rand.Rand
	zipf *rand.Zipf
}

func newCorpus() corpus {
	seed := rand.NewPCG(1, 2)
	r := rand.New(seed)
	return corpus{seed, r, rand.NewZipf(r, 1.05, 2, vocabulary-1)}
}

func (c corpus) text(n int) string {
	return words(n, func() int { return int(c.zipf.Uint64()) })
}

func (c corpus) common(n, among int) string {
	return words(n, func() int { return c.rand.IntN(among) })
}

func words(n int, rank func() int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = word(rank())
	}
	return strings.Join(all, " ")
}

// word spells a rank in syllables. Its ending is one that no stemmer removes.
func word(rank int) string {
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	var w []byte
	for rank++; rank > 0; rank /= len(consonants) * len(vowels) {
		w = append(w, consonants[rank%len(consonants)], vowels[rank/len(consonants)%len(vowels)])
	}
	return string(w) + "k"
}
