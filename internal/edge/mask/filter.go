// Package mask keeps secrets out of all that midwatch stores and sends.
//
// A process learns the secrets of each task that it deals with, and its store passes every change through its Filter.
// Notifications, pull requests, merge messages and the ops folder are made from the store, and so need nothing more.
//
// Text is of two kinds. What is only read, such as a reason or a title, is masked for good: [secret:API_TOKEN]. What a task
// is told or runs is sealed: the store has a reference, [secret:API_TOKEN:TAG], and the value is in the state folder.
// Whoever has a reference can have a run open it, so only a mask is ever shown.
package mask

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Filter knows the secrets that a process has met. It is safe for concurrent use.
type Filter struct {
	home home.Dir
	env  proc.Env // the process's own
	// shared means that other hosts run the store's tasks. They could open no reference, so nothing is sealed.
	shared bool
	// known starts with the process's own secrets, which a command that only reads never needs.
	known func() *secret.Set

	sources recent
}

// NewFilter returns a filter that knows the secrets in a process's own environment.
func NewFilter(dir home.Dir, env proc.Env, shared bool) *Filter {
	known := sync.OnceValue(func() *secret.Set { return secret.NewSet(secret.InEnv(env)...) })
	return &Filter{home: dir, env: env, shared: shared, known: known}
}

// None returns a filter for a store that is in no state folder. It seals nothing, and knows only what it learns.
func None() *Filter { return NewFilter("", nil, true) }

var reference = text.Pattern(`\[secret:([\w.-]*):([0-9a-f]{24})\]`)

// Mask returns a text that may be stored, sent or shown: one with no known secret, and no reference.
func (f *Filter) Mask(words string) string {
	if words == "" {
		return ""
	}
	return f.known().Mask(WithoutTags(words))
}

// WithoutTags turns a text's references into masks.
func WithoutTags(words string) string {
	if !secret.HasMask(words) {
		return words
	}
	return reference().ReplaceAllString(words, "[secret:$1]")
}

// seal returns a text with a reference for each known secret, from which Open makes exactly the same text again.
func (f *Filter) seal(ctx context.Context, words string) (sealed string, err error) {
	if f.shared || words == "" {
		return words, nil
	}
	sealed = f.known().Replace(words, func(s secret.Secret) string {
		tag, failure := home.Sealed{Dir: f.home}.Put(ctx, s.Value)
		if failure != nil {
			err = fleet.Failure.Errorf("cannot keep %s out of the database: %w", s, failure)
		}
		return "[secret:" + s.Label() + ":" + tag + "]"
	})
	return sealed, err
}

// Open returns a sealed text as it was written, and learns its secrets. A reference whose value this host lacks stays.
func (f *Filter) Open(words string) string {
	if !secret.HasMask(words) {
		return words
	}
	return reference().ReplaceAllStringFunc(words, func(found string) string {
		parts := reference().FindStringSubmatch(found)
		value, err := home.Sealed{Dir: f.home}.Get(parts[2])
		if err != nil {
			return found
		}
		f.known().Add(secret.Secret{Name: parts[1], Value: value})
		return value
	})
}

// HasSealed reports whether the state folder keeps any sealed value.
func (f *Filter) HasSealed() bool { return f.home != "" && len(home.Sealed{Dir: f.home}.Tags()) > 0 }

// ForgetSealed deletes the sealed values that none of some texts refers to.
func (f *Filter) ForgetSealed(except []string) (err error) {
	needed := map[string]bool{}
	for _, words := range except {
		for _, parts := range reference().FindAllStringSubmatch(words, -1) {
			needed[parts[2]] = true
		}
	}
	sealed := home.Sealed{Dir: f.home}
	for _, tag := range sealed.Tags() {
		if !needed[tag] && !strings.HasPrefix(tag, ".") { // A file with a dot is still being written.
			err = errors.Join(err, sealed.Remove(tag))
		}
	}
	return err
}

// Unopened returns the mask of the first reference in a text, or nothing if it has none.
func Unopened(words string) string {
	if !secret.HasMask(words) {
		return ""
	}
	return WithoutTags(reference().FindString(words))
}

// OpenTask returns a task whose commands and notes are as they were written, for whoever is to carry them out.
func (f *Filter) OpenTask(t fleet.Task) fleet.Task { return instructionsOf(t, f.Open) }

// OpenRun is OpenTask for the commands of a live run's steps.
func (f *Filter) OpenRun(r fleet.Run) fleet.Run { return commandsOf(r, f.Open) }

// OpenSchedule is OpenTask for what a schedule starts its pipelines with.
func (f *Filter) OpenSchedule(s fleet.Schedule) fleet.Schedule { return settingsOf(s, f.Open) }

// MaskTask returns a task whose commands and notes may be shown.
func (f *Filter) MaskTask(t fleet.Task) fleet.Task { return instructionsOf(t, f.Mask) }

// MaskReport returns a report that may be kept outside the store.
func (f *Filter) MaskReport(r fleet.Report) fleet.Report { return wordsOfReport(r, f.Mask) }

// Change returns a change as it may be stored, and whether that took sealing a value. It shares nothing that it has
// altered with the original.
func (f *Filter) Change(ctx context.Context, c fleet.Change) (_ fleet.Change, seals bool, failure error) {
	var seal reword = func(words string) string {
		sealed, err := f.seal(ctx, words)
		if err != nil {
			failure = err
		}
		return sealed
	}
	c = wordsOfChange(c, f.Mask, seal.noting(&seals))
	return c, seals, failure
}
