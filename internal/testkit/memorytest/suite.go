// Package memorytest is the conformance suite and the benchmark that every back
// end of package memory runs.
package memorytest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/memory"
)

// Run tests a back end. open returns an empty store, which Run closes.
func Run(t *testing.T, open func(*testing.T) *memory.Store) {
	with := func(test func(*testing.T, *memory.Store)) func(*testing.T) {
		return func(t *testing.T) {
			s := open(t)
			defer func() { check(t, s.Close()) }()
			test(t, s)
		}
	}
	t.Run("an entry comes back whole", with(roundTrip))
	t.Run("words match in any form", with(wordForms))
	t.Run("any text is a safe query", with(anyText))
	t.Run("relevance in a store of one", with(relevanceOfOne))
	t.Run("rare words and short entries rank first", with(byRelevance))
	t.Run("recency and importance break ties", func(t *testing.T) { synctest.Test(t, with(ties)) })
	t.Run("duplicates collapse", with(duplicates))
	t.Run("partitions are apart", with(partitions))
	t.Run("a crowd hides nothing", with(crowd))
	t.Run("forgetting leaves no trace in the ranking", with(forget))
	t.Run("bad input is refused", with(badInput))
	t.Run("concurrent duplicates lose nothing", with(concurrent))
	t.Run("cancelled and closed", with(ended))
}

var shop = memory.Project("shop")

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func remember(t testing.TB, s *memory.Store, e memory.Entry) memory.Entry {
	t.Helper()
	e, err := s.Remember(t.Context(), shop, e)
	check(t, err)
	return e
}

func fill(t *testing.T, s *memory.Store, contents ...string) {
	t.Helper()
	for _, content := range contents {
		remember(t, s, memory.Entry{Content: content})
	}
}

func recall(t testing.TB, s *memory.Store, q memory.Query) []memory.Match {
	t.Helper()
	matches, err := s.Recall(t.Context(), shop, q)
	check(t, err)
	return matches
}

func wantRecall(t *testing.T, s *memory.Store, q memory.Query, want ...string) {
	t.Helper()
	var got []string
	for _, m := range recall(t, s, q) {
		got = append(got, m.Content)
		if !(m.Relevance > 0 && m.Relevance <= 1) {
			t.Errorf("%.60q has relevance %v", m.Content, m.Relevance)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("recall %.60q: got %.60q, want %.60q", q.Text, got, want)
	}
}

func text(s string) memory.Query { return memory.Query{Text: s} }

func roundTrip(t *testing.T, s *memory.Store) {
	got := remember(t, s, memory.Entry{
		Type: memory.Procedural, Content: " Run\n\tmigrations \xff\x00 ", Tags: []string{"Ops ", "db", "", "ops"}, Importance: 0.3,
	})
	want := memory.Entry{
		ID: got.ID, Type: memory.Procedural, Content: "Run\n\tmigrations \uFFFD\uFFFD", Tags: []string{"db", "ops"}, Importance: 0.3,
		Created: got.Created, Updated: got.Created,
	}
	if diff := cmp.Diff(want, got); diff != "" || got.ID == "" || got.Created.IsZero() {
		t.Errorf("remembered %+v\n%s", got, diff)
	}
	for _, query := range []string{"migrations", "ops"} {
		got.Tags[0] = "the caller's own"
		matches := recall(t, s, text(query))
		if diff := cmp.Diff([]memory.Match{{Entry: want, Relevance: 1}}, matches); diff != "" {
			t.Fatal(diff)
		}
		got = matches[0].Entry
	}
}

func wordForms(t *testing.T, s *memory.Store) {
	queries := map[string][]string{
		"The deployment was retried":  {"deployments", "RETRYING"},
		"Call parseHTTPHeader":        {"parse_http_header", "parsehttpheader", "headers", "http"},
		"Set MAX_OPEN_FILES":          {"maxOpenFiles", "file"},
		"See internal/store/lease.go": {"lease.go", "leases"},
		"Shorten URLs":                {"url"},
		"Le café est fermé":           {"CAFE", "ferme\u0301", "ｃａｆｅ"},
		"Сервер упал":                 {"сервер"},
		"数据库使用Postgres":               {"数据库", "库", "postgres", "哪个数据库"},
		"サーバーを再起動します":                 {"再起動", "ｻｰﾊﾞｰ"},
		"서버를 재시작":                     {"서버"},
		"किताब पढ़ो":                  {"किताब"},
		strings.Repeat("z", 40_000):   {strings.Repeat("z", 100)},
	}
	for content := range queries {
		fill(t, s, content)
	}
	for content, forms := range queries {
		for _, query := range forms {
			wantRecall(t, s, text(query), content)
		}
	}
	for _, unrelated := range []string{"what was the weather", "库存", "食べます", "कितना"} {
		wantRecall(t, s, text(unrelated))
	}
}

func anyText(t *testing.T, s *memory.Store) {
	const fact = "It isn't the cache that is slow"
	fill(t, s, fact)
	for _, noise := range []string{
		"", " ", `"`, `'`, `\`, "*", "ca*", "(", "NOT", "AND OR", "NEAR(x y, 2)", "tokens:", "^-+{}", "& | ! <->", "%", "_", "_semantic",
		"'; DROP TABLE entries; --", "\x00", "\xff\xc0\xaf", "\u0301", "🙂", "what is it that isn't the",
		strings.Repeat("x", 10<<20), strings.Repeat("lorem ipsum ", 1<<20), strings.Repeat("語", 1<<20),
	} {
		wantRecall(t, s, text(noise))
		wantRecall(t, s, text(noise+" cache"), fact)
		wantRecall(t, s, text("cache "+noise), fact)
	}
}

// distinct returns n different words, of the ranks after from.
func distinct(from, n int) string {
	return words(n, func() int {
		from++
		return from
	})
}

func relevanceOfOne(t *testing.T, s *memory.Store) {
	fill(t, s, "The staging database listens on port 5433")
	for query, want := range map[string]float64{
		"which port is the database on?":                  1,
		"database backups":                                0.5,
		"nightly database backup schedule":                0.25,
		"staging database port 5433 " + distinct(0, 1000): 0.5,
	} {
		if got := recall(t, s, text(query)); len(got) != 1 || math.Abs(got[0].Relevance-want) > 1e-9 {
			t.Errorf("%.60q: got %+v, want relevance %v", query, got, want)
		}
	}
}

func byRelevance(t *testing.T, s *memory.Store) {
	long := "flaky test " + distinct(0, 100)
	fill(t, s, "flaky test", long, "flaky network", "test one", "test two")
	remember(t, s, memory.Entry{Content: "test three", Importance: 1})
	wantRecall(t, s, text("flaky tests"), "flaky test", long, "flaky network", "test three", "test two", "test one")
}

func ties(t *testing.T, s *memory.Store) {
	const day = 24 * time.Hour
	remember(t, s, memory.Entry{Content: "deploy ancient", Importance: 1})
	time.Sleep(40 * day)
	remember(t, s, memory.Entry{Content: "deploy vital", Importance: 0.5})
	time.Sleep(day)
	fill(t, s, "deploy first", "deploy second")
	wantRecall(t, s, text("deploy"), "deploy vital", "deploy second", "deploy first", "deploy ancient")
	time.Sleep(20 * day)
	fill(t, s, "deploy first")
	wantRecall(t, s, text("deploy"), "deploy first", "deploy vital", "deploy second", "deploy ancient")
}

func duplicates(t *testing.T, s *memory.Store) {
	first := remember(t, s, memory.Entry{Content: "pass  -v\n", Type: memory.Working, Tags: []string{"cli"}, Importance: 0.9})
	again := remember(t, s, memory.Entry{Content: "pass -v", Tags: []string{"flags"}, Importance: 0.1})
	want := memory.Entry{
		ID: first.ID, Type: memory.Semantic, Content: "pass -v", Tags: []string{"cli", "flags"}, Importance: 0.9,
		Created: first.Created, Updated: again.Updated,
	}
	if diff := cmp.Diff([]memory.Match{{Entry: want, Relevance: 1}}, recall(t, s, text("pass"))); diff != "" {
		t.Error(diff)
	}
	wantRecall(t, s, memory.Query{Text: "pass", Type: memory.Working})
	fill(t, s, "pass -V")
	wantRecall(t, s, text("pass"), "pass -v", "pass -V")
}

func partitions(t *testing.T, s *memory.Store) {
	e := remember(t, s, memory.Entry{Content: "red apples"})
	before := recall(t, s, text("red pears"))
	others := []memory.Partition{
		memory.Session("shop"), memory.Project("Shop"), memory.Project("shop\x00"), memory.Project("shop\xff"), memory.Project("shop\xfe"),
	}
	for i, p := range others {
		if got, err := s.Recall(t.Context(), p, text("red")); err != nil || len(got) > 0 {
			t.Errorf("%v has %v, %v", p, got, err)
		}
		wantError(t, "forget another's entry", s.Forget(t.Context(), p, e.ID), memory.ErrNotFound)
		_, err := s.Remember(t.Context(), p, memory.Entry{Content: fmt.Sprint("red pears ", i)})
		check(t, err)
	}
	if diff := cmp.Diff(before, recall(t, s, text("red pears"))); diff != "" {
		t.Error(diff)
	}
}

// crowd buries entries under more newer ones than a search loads.
func crowd(t *testing.T, s *memory.Store) {
	fill(t, s, "build cache")
	remember(t, s, memory.Entry{Content: "build steps", Type: memory.Procedural, Tags: []string{"ci"}})
	remember(t, s, memory.Entry{Content: "build notes", Tags: []string{"ci", "team/a b"}})
	for i := range 210 {
		fill(t, s, fmt.Sprint("build ", i), fmt.Sprint("cache ", i))
	}
	wantRecall(t, s, memory.Query{Text: "build cache", Limit: 1}, "build cache")
	wantRecall(t, s, memory.Query{Text: "build cache steps", Limit: 2}, "build steps", "build cache")
	wantRecall(t, s, memory.Query{Text: "build", Limit: 2}, "build 209", "build 208")
	wantRecall(t, s, memory.Query{Text: "build", Type: memory.Procedural}, "build steps")
	wantRecall(t, s, memory.Query{Text: "build cache", Tags: []string{"CI"}}, "build notes", "build steps")
	wantRecall(t, s, memory.Query{Text: "build", Tags: []string{"ci", "team/a b"}}, "build notes")
	wantRecall(t, s, memory.Query{Text: "build", Tags: []string{"team"}})
	wantRecall(t, s, memory.Query{Text: "cache", Type: memory.Procedural})
	wantRecall(t, s, memory.Query{Text: "steps notes", Type: memory.Semantic}, "build notes")
	for limit, want := range map[int]int{0: 10, 1000: 100} {
		if got := len(recall(t, s, memory.Query{Text: "build", Limit: limit})); got != want {
			t.Errorf("limit %d gave %d, want %d", limit, got, want)
		}
	}
}

func forget(t *testing.T, s *memory.Store) {
	only := remember(t, s, memory.Entry{Content: "green pears"})
	check(t, s.Forget(t.Context(), shop, only.ID))
	fill(t, s, "red apples", "red wine")
	before := recall(t, s, text("red pears"))
	e := remember(t, s, memory.Entry{Content: "red pears"})
	fill(t, s, "red pears")
	check(t, s.Forget(t.Context(), shop, e.ID))
	wantError(t, "forget twice", s.Forget(t.Context(), shop, e.ID), memory.ErrNotFound)
	fill(t, s, "plums") // It may take the forgotten entry's serial.
	wantRecall(t, s, text("red pears"), "red wine", "red apples")
	check(t, s.Forget(t.Context(), shop, recall(t, s, text("plums"))[0].ID))
	if diff := cmp.Diff(before, recall(t, s, text("red pears"))); diff != "" {
		t.Error(diff)
	}
}

func badInput(t *testing.T, s *memory.Store) {
	tags := strings.Fields(distinct(0, 33))
	remember(t, s, memory.Entry{Content: "fact", Tags: tags[:32]})
	for name, e := range map[string]memory.Entry{
		"blank":           {Content: " \n", Tags: []string{"fact"}},
		"only stop words": {Content: "it is!"},
		"too long":        {Content: "fact " + strings.Repeat("x", memory.MaxContent)},
		"type":            {Content: "fact", Type: "dream"},
		"importance":      {Content: "fact", Importance: 1.1},
		"NaN":             {Content: "fact", Importance: math.NaN()},
		"long tag":        {Content: "another fact", Tags: []string{strings.Repeat("x", 129)}},
		"one tag more":    {Content: "fact", Tags: tags[32:]},
	} {
		_, err := s.Remember(t.Context(), shop, e)
		wantError(t, name, err, memory.ErrInvalid)
	}
	for name, q := range map[string]memory.Query{"query's type": {Type: "dream"}, "limit": {Limit: -1}, "query's tags": {Tags: tags}} {
		_, err := s.Recall(t.Context(), shop, q)
		wantError(t, name, err, memory.ErrInvalid)
	}
	_, err := s.Remember(t.Context(), memory.Session(""), memory.Entry{Content: "fact"})
	wantError(t, "partition", err, memory.ErrInvalid)
	wantRecall(t, s, text("fact"), "fact")
}

func concurrent(t *testing.T, s *memory.Store) {
	const writers = 16
	fill(t, s, "one fact")
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if _, err := s.Remember(t.Context(), shop, memory.Entry{Content: "one fact", Tags: []string{word(i)}}); err != nil {
				t.Error(err)
			}
			if got, err := s.Recall(t.Context(), shop, text("fact")); err != nil || len(got) != 1 {
				t.Errorf("recalled %v, %v", got, err)
			}
		})
	}
	wg.Wait()
	if got := recall(t, s, text("fact")); len(got) != 1 || len(got[0].Tags) != writers {
		t.Errorf("got %+v, want one entry with %d tags", got, writers)
	}
}

func ended(t *testing.T, s *memory.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Remember(ctx, shop, memory.Entry{Content: "fact"})
	wantError(t, "remember", err, context.Canceled)
	_, err = s.Recall(ctx, shop, text("fact"))
	wantError(t, "recall", err, context.Canceled)
	wantRecall(t, s, text("fact"))

	check(t, s.Close())
	if _, err := s.Remember(t.Context(), shop, memory.Entry{Content: "fact"}); err == nil {
		t.Error("a closed store took an entry")
	}
}
