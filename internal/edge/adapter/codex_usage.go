package adapter

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

// codexTokens counts the tokens of a response, or of all a thread's so far.
type codexTokens struct {
	Input      int64 `json:"input_tokens"` // the next two included
	CacheRead  int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
	Output     int64 `json:"output_tokens"` // reasoning included
}

func (t codexTokens) of(model string) fleet.Tokens {
	return fleet.Tokens{
		Model: model, Input: t.Input - t.CacheRead - t.CacheWrite, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite,
	}
}

// codexLedger reads Codex's own records of a conversation, which it calls rollouts. Each sub-agent is a thread with
// a rollout of its own, and is named in that of the thread which started it.
func codexLedger(env proc.Env, session string, began time.Time) Ledger {
	f := &codexFamily{env: env, session: session, began: began, rollouts: map[string]string{}}
	return &lineLedger{find: func() string { return codexRollout(env, session) }, helpers: f.helpers, decoder: f.decoder}
}

func codexRollout(env proc.Env, thread string) string {
	return lastOf(filesIn(codexHome(env), "sessions/*/*/*/rollout-*-"+thread+".jsonl"))
}

// codexFamily is a conversation's threads.
type codexFamily struct {
	env      proc.Env
	session  string
	began    time.Time
	rollouts map[string]string // of the sub-agents, by thread; empty until one is found
}

func (f *codexFamily) add(threads ...string) {
	for _, thread := range threads {
		if _, known := f.rollouts[thread]; !known && thread != "" && thread != f.session && len(f.rollouts) < maxLedgerFiles {
			f.rollouts[thread] = ""
		}
	}
}

// helpers returns the rollouts of the sub-agents. One search serves all that are missing.
func (f *codexFamily) helpers(string) (paths []string) {
	all := sync.OnceValue(func() []string { return filesIn(codexHome(f.env), "sessions/*/*/*/rollout-*.jsonl") })
	for thread, path := range f.rollouts {
		if path == "" {
			if i := slices.IndexFunc(all(), func(path string) bool { return isRolloutOf(thread, path) }); i >= 0 {
				path = all()[i]
				f.rollouts[thread] = path
			}
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func isRolloutOf(thread, path string) bool { return strings.HasSuffix(path, "-"+thread+".jsonl") }

func (f *codexFamily) decoder(path string) decoder {
	return (&rolloutDecoder{family: f, path: path, main: isRolloutOf(f.session, path)}).decode
}

type rolloutLine struct {
	At      time.Time `json:"timestamp"`
	Type    string    `json:"type"`
	Payload struct {
		Type   string       `json:"type"`
		Model  string       `json:"model"`
		Thread string       `json:"thread_id"`
		Usage  codexTokens  `json:"usage"`
		Quota  codexWindows `json:"rate_limits"`
		Info   struct {
			Total *codexTokens `json:"total_token_usage"`
		} `json:"info"`
		Item struct {
			Agent     string   `json:"agent_thread_id"`
			Receivers []string `json:"receiver_thread_ids"`
		} `json:"item"`
	} `json:"payload"`
}

// rolloutMarks are in the lines that matter. Most of a rollout is the conversation, which is not worth parsing.
var rolloutMarks = []string{`"token_usage_record"`, `"token_count"`, `"turn_context"`, `"agent_thread_id"`, `"receiver_thread_ids"`}

type rolloutDecoder struct {
	family *codexFamily
	path   string
	main   bool   // the thread is not a sub-agent
	model  string // of the latest turn; Codex's stream never names it
	// itemised says that the rollout has a record for each response. Older versions of Codex write only running totals.
	itemised bool
}

func (d *rolloutDecoder) decode(line []byte, emit func(fleet.Item)) bool {
	var e rolloutLine
	matters := slices.ContainsFunc(rolloutMarks, func(mark string) bool { return bytes.Contains(line, []byte(mark)) })
	if !matters || !unmarshal(line, &e) {
		return true
	}
	p := &e.Payload
	if !e.At.Before(d.family.began) { // What earlier runs have seen may be days old.
		p.Quota.emitWindows(emit)
	}
	switch {
	case e.Type == "turn_context":
		d.model = p.Model
		if d.main {
			emit(fleet.Item{Kind: fleet.ItemNotice, Model: d.model})
		}
	case e.Type == "token_usage_record":
		d.itemised = true
		// A sub-agent's rollout begins with a copy of its parent's.
		if isRolloutOf(p.Thread, d.path) && !e.At.Before(d.family.began) {
			emit(fleet.Item{Kind: fleet.ItemTurnUsage, Tokens: p.Usage.of(cmp.Or(p.Model, d.model))})
		}
	case p.Type == "token_count" && p.Info.Total != nil && d.main && !d.itemised:
		emit(fleet.Item{Kind: fleet.ItemSessionUsage, Tokens: p.Info.Total.of(d.model)})
	case p.Type == "item_completed":
		d.family.add(append(p.Item.Receivers, p.Item.Agent)...)
	}
	return true
}
