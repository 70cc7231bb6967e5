// Package secret tells which values of an environment, a command or a file are secrets, and finds and masks those
// values in other text. It does no I/O of its own.
package secret

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
)

// Secret is a value that must not spread.
type Secret struct {
	Name  string // the variable or key that has the value, such as API_TOKEN
	File  string // the file that has it, if it came from one
	Value string
}

// String says where the secret is from, and never what it is: "$API_TOKEN", or "KEY of .env".
func (s Secret) String() string {
	switch {
	case s.File == "":
		return "$" + s.Name
	case s.Name == "":
		return "the content of " + s.File
	}
	return s.Name + " of " + s.File
}

const maxLabel = 60

// Label names the secret in a mask. It has no character that a shell, Markdown or JSON would read.
func (s Secret) Label() string {
	label := strings.Map(func(r rune) rune {
		if isLetter(r) || isDigit(r) || strings.ContainsRune("_.-", r) {
			return r
		}
		return '_'
	}, cmp.Or(s.Name, s.File))
	return label[max(0, len(label)-maxLabel):]
}

const maskOpen = "[secret:"

// Mask returns what stands in a text for the secret.
func (s Secret) Mask() string { return maskOpen + s.Label() + "]" }

// HasMask reports whether anything in a text is masked.
func HasMask(text string) bool { return strings.Contains(text, maskOpen) }

// Set is some secrets, each in all the forms that programs print it in. It only grows, and is safe for concurrent use.
// The zero Set is empty, and so is a nil one.
type Set struct {
	mu sync.RWMutex
	// byStart and byEnd have the forms under their first and their last minPart bytes, and opens has a bit for their first
	// two. So the time that a search takes does not grow with the set.
	byStart, byEnd map[string][]form
	opens          [1 << 16 / 64]uint64
	values, labels map[string]bool
	longest        int
}

// form is one spelling of a secret.
type form struct {
	text string
	of   *Secret
}

// NewSet returns a set of some secrets.
func NewSet(secrets ...Secret) *Set {
	s := &Set{}
	s.Add(secrets...)
	return s
}

// Add puts secrets in the set. A value that is there already keeps its first name.
func (s *Set) Add(secrets ...Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values, s.labels = map[string]bool{}, map[string]bool{}
		s.byStart, s.byEnd = map[string][]form{}, map[string][]form{}
	}
	for _, secret := range secrets {
		if s.values[secret.Value] || len(secret.Value) < minLength {
			continue
		}
		s.values[secret.Value], s.labels[secret.Label()] = true, true
		for _, text := range spellings(secret.Value) {
			start, end, pair := text[:minPart], text[len(text)-minPart:], firstPair(text)
			s.byStart[start] = append(s.byStart[start], form{text, &secret})
			s.byEnd[end] = append(s.byEnd[end], form{text, &secret})
			s.opens[pair/64] |= 1 << (pair % 64)
			s.longest = max(s.longest, len(text))
		}
	}
}

func firstPair(s string) uint { return uint(s[0])<<8 | uint(s[1]) }

// Empty reports whether the set has no secret.
func (s *Set) Empty() bool { return s.Reach() == 0 }

// Reach is the length of the longest form.
func (s *Set) Reach() int {
	if s == nil {
		return 0
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.longest
}

// match is a stretch of text that gives a secret away.
type match struct {
	from, to int
	of       *Secret
}

// whole finds the forms that a text has in full, in order.
func (s *Set) whole(text string) (found []match) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i := 0; i+minLength <= len(text); i++ {
		if pair := firstPair(text[i:]); s.opens[pair/64]&(1<<(pair%64)) == 0 {
			continue
		}
		for _, f := range s.byStart[text[i:i+minPart]] {
			if strings.HasPrefix(text[i:], f.text) && !s.inMask(text, i, i+len(f.text)) {
				found = append(found, match{i, i + len(f.text), f.of})
			}
		}
	}
	return found
}

// inMask reports whether a stretch of text is within the label of a mask, which a second masking must leave as it is.
func (s *Set) inMask(text string, from, to int) bool {
	near := max(0, from-maxLabel-len(maskOpen))
	open := strings.LastIndex(text[near:from], maskOpen)
	if open < 0 {
		return false
	}
	start := near + open + len(maskOpen)
	length := strings.IndexAny(text[start:], ":]")
	return to <= start+length && s.labels[text[start:start+length]]
}

// CutMark is what midwatch puts where it has shortened a text.
const CutMark = "…"

// minPart is the least of a secret that is masked beside a cut. Less could be any word's start or end.
const minPart = 5

// parts finds the forms that a cut has left only the start or the end of.
func (s *Set) parts(text string) (found []match) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	from := 0
	for piece := range strings.SplitSeq(text, CutMark) {
		to := from + len(piece)
		for n := minPart; n <= min(len(piece), s.longest) && len(piece) < len(text); n++ {
			head, tail := piece[:n], piece[len(piece)-n:]
			for _, f := range s.byEnd[head[n-minPart:]] {
				if from > 0 && strings.HasSuffix(f.text, head) {
					found = append(found, match{from, from + n, f.of})
				}
			}
			for _, f := range s.byStart[tail[:minPart]] {
				if to < len(text) && strings.HasPrefix(f.text, tail) {
					found = append(found, match{to - n, to, f.of})
				}
			}
		}
		from = to + len(CutMark)
	}
	return found
}

// Mask returns a text with "[secret:NAME]" for each secret in it, and for what is left of one beside a "…".
func (s *Set) Mask(text string) string {
	if len(text) < minLength || s.Empty() {
		return text
	}
	return replace(text, append(s.whole(text), s.parts(text)...), Secret.Mask)
}

// Replace returns a text with each secret in it replaced. The Value that with is given is just what the text has there.
func (s *Set) Replace(text string, with func(Secret) string) string {
	if len(text) < minLength || s.Empty() {
		return text
	}
	return replace(text, s.whole(text), with)
}

// replace takes matches that overlap as one, so that no part of either is left.
func replace(text string, found []match, with func(Secret) string) string {
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, func(a, b match) int {
		return cmp.Or(a.from-b.from, b.to-a.to, strings.Compare(a.of.Name, b.of.Name))
	})
	var out strings.Builder
	done := 0
	for i := 0; i < len(found); {
		m := found[i]
		for i++; i < len(found) && found[i].from < m.to; i++ {
			m.to = max(m.to, found[i].to)
		}
		out.WriteString(text[done:m.from])
		out.WriteString(with(Secret{Name: m.of.Name, File: m.of.File, Value: text[m.from:m.to]}))
		done = m.to
	}
	return out.String() + text[done:]
}

// In returns the secrets that a text has, each once, in order.
func (s *Set) In(text string) (secrets []Secret) {
	if s.Empty() {
		return nil
	}
	for _, m := range s.whole(text) {
		if !slices.Contains(secrets, *m.of) {
			secrets = append(secrets, *m.of)
		}
	}
	return secrets
}

// All is In for a stream, of which it holds only a little at a time. An empty set reads nothing.
func (s *Set) All(r io.Reader) (secrets []Secret, err error) {
	reach := s.Reach()
	if reach == 0 {
		return nil, nil
	}
	buffer, kept := make([]byte, reach+32<<10), 0
	for {
		n, err := io.ReadFull(r, buffer[kept:])
		for _, found := range s.In(string(buffer[:kept+n])) {
			if !slices.Contains(secrets, found) {
				secrets = append(secrets, found)
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return secrets, nil
		}
		if err != nil {
			return nil, err
		}
		kept = copy(buffer, buffer[len(buffer)-reach:])
	}
}
