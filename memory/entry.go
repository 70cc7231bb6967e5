package memory

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Type is the kind of knowledge that an entry holds.
type Type string

// The types of entry.
const (
	Episodic   Type = "episodic"   // what happened
	Semantic   Type = "semantic"   // what is true
	Procedural Type = "procedural" // how to do something
	Working    Type = "working"    // a note for the task at hand
)

func (t Type) check() error {
	switch t {
	case Episodic, Semantic, Procedural, Working:
		return nil
	}
	return fmt.Errorf("%w type %.64q: use episodic, semantic, procedural or working", ErrInvalid, t)
}

// MaxContent is the size of the largest entry's content, in bytes.
const MaxContent = 64 << 10

const (
	maxTags = 32
	maxTag  = 128
)

// Entry is one thing that is remembered. The store sets ID, Created and Updated.
type Entry struct {
	ID      string `json:"id"`
	Type    Type   `json:"type"` // Semantic if empty
	Content string `json:"content"`
	// Tags are kept in lower case and sorted: up to 32, of up to 128 bytes.
	// A query can select by them, and its text matches their words.
	Tags []string `json:"tags,omitempty"`
	// Importance is from 0 to 1. Among equally relevant entries, one of
	// importance 1 ranks as if it were 30 days newer.
	Importance float64 `json:"importance"`

	Created time.Time `json:"created_at"` // when it was first remembered
	Updated time.Time `json:"updated_at"` // when it was last remembered
}

// normalized returns the entry in the form that is stored, with its id.
func (e Entry) normalized() (Entry, error) {
	if len(e.Content) > MaxContent {
		return e, fmt.Errorf("%w content: %d bytes, and the most is %d", ErrInvalid, len(e.Content), MaxContent)
	}
	if !(e.Importance >= 0 && e.Importance <= 1) { // NaN fails too.
		return e, fmt.Errorf("%w importance %v: use 0 to 1", ErrInvalid, e.Importance)
	}
	e.Content = strings.TrimSpace(validText(e.Content))
	if e.Content == "" {
		return e, fmt.Errorf("%w content: it is empty", ErrInvalid)
	}
	e.ID = digest(strings.Join(strings.Fields(e.Content), " "))
	e.Type = cmp.Or(e.Type, Semantic)
	e.Tags = normalTags(e.Tags)
	return e, e.Type.check()
}

// absorb keeps what must outlast a duplicate.
func (e *Entry) absorb(old Entry) {
	e.Created = old.Created
	e.Importance = max(e.Importance, old.Importance)
	e.Tags = set(slices.Concat(e.Tags, old.Tags))
}

// newRecord indexes an entry, given the terms of its content.
func newRecord(e Entry, content []string) (*Record, error) {
	if len(e.Tags) > maxTags {
		return nil, fmt.Errorf("%w tags: the entry would have %d, and the most is %d", ErrInvalid, len(e.Tags), maxTags)
	}
	for _, tag := range e.Tags {
		if len(tag) > maxTag {
			return nil, fmt.Errorf("%w tag %.32q: %d bytes, and the most is %d", ErrInvalid, tag, len(tag), maxTag)
		}
	}
	tagged := terms(strings.Join(e.Tags, " "), forIndex)
	if len(content)+len(tagged) == 0 {
		return nil, fmt.Errorf("%w content %.64q: it has no word to be recalled by; add one, or a tag", ErrInvalid, e.Content)
	}
	return &Record{Entry: e, Terms: set(slices.Concat(content, tagged, labels(e.Type, e.Tags)))}, nil
}

// labels returns the terms that stand for a type and tags, so that a back end
// selects by them as it does by words. No word has an underscore.
func labels(t Type, tags []string) []string {
	var all []string
	if t != "" {
		all = append(all, "_"+string(t))
	}
	for _, tag := range tags {
		all = append(all, "_"+digest(tag))
	}
	return all
}

func normalTags(tags []string) []string {
	var normal []string
	for _, tag := range tags {
		tag = strings.ToLower(strings.TrimSpace(validText(tag)))
		if tag != "" {
			normal = append(normal, tag)
		}
	}
	return set(normal)
}

// validText replaces what a database's text column may refuse.
func validText(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:10])
}

func set(s []string) []string {
	slices.Sort(s)
	return slices.Compact(s)
}
