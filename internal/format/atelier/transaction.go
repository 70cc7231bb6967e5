package atelier

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// transaction is writes and deletes that happen together or not at all.
type transaction struct {
	writes    []write
	deletes   []name
	message   string
	requestID string
	// eventsSize is how long the event log was when the transaction was logged. Upstream's write-ahead file lacks it.
	eventsSize *int64
}

type write struct {
	name     name
	expected *int64          // nil means no check
	content  json.RawMessage // an object, an array, or a string that is the file's text
}

// data is what the file is to hold.
func (w write) data() []byte {
	var text string
	if w.content[0] == '"' && json.Unmarshal(w.content, &text) == nil {
		return []byte(text)
	}
	return indented(w.content)
}

// revision returns the revision in the write's content, or nil.
func (w write) revision() *int64 {
	var h header
	if decode(w.data(), &h) != nil {
		return nil
	}
	return h.Revision
}

// transactionJSON is a transaction on standard input, and in the write-ahead file.
type transactionJSON struct {
	Writes    []writeJSON `json:"writes"`
	Deletes   []string    `json:"deletes"`
	Message   string      `json:"message,omitempty"`
	RequestID string      `json:"request_id,omitempty"`

	EventsSize *int64 `json:"midwatch_events_size,omitempty"`
}

type writeJSON struct {
	Path     string          `json:"path"`
	Expected *int64          `json:"expected_revision"`
	Content  json.RawMessage `json:"content"`
}

func (t transaction) encode() []byte {
	out := transactionJSON{
		Writes: []writeJSON{}, Deletes: paths(t.deletes), Message: t.message, RequestID: t.requestID, EventsSize: t.eventsSize,
	}
	for _, w := range t.writes {
		out.Writes = append(out.Writes, writeJSON{w.name.String(), w.expected, w.content})
	}
	return append(compact(out), '\n')
}

func (r Repo) parseTransaction(data []byte) (transaction, error) {
	var in transactionJSON
	if err := decode(data, &in); err != nil {
		return transaction{}, InvalidTransaction.refuse("cannot read the transaction: %v", err)
	}
	t := transaction{message: in.Message, requestID: in.RequestID, eventsSize: in.EventsSize}
	for _, w := range in.Writes {
		n, err := r.parseName(w.Path)
		if err != nil {
			return t, err
		}
		if bytes.IndexAny(w.Content, `{["`) != 0 {
			return t, InvalidTransaction.refuse("the content for %s must be an object, an array or a string", n).at(n)
		}
		t.writes = append(t.writes, write{n, w.Expected, w.Content})
	}
	for _, path := range in.Deletes {
		n, err := r.parseName(path)
		if err != nil {
			return t, err
		}
		t.deletes = append(t.deletes, n)
	}
	return t, t.checkNames()
}

// checkNames refuses files that stand in each other's way, which no replay could finish.
func (t transaction) checkNames() error {
	names := t.names()
	if len(names) == 0 {
		return InvalidTransaction.refuse("the transaction has no writes and no deletes")
	}
	key := func(n name) string { return strings.ToLower(string(n)) + "/" }
	slices.SortFunc(names, func(a, b name) int { return strings.Compare(key(a), key(b)) })
	for i, n := range names[1:] {
		if n.within(names[i]) {
			return InvalidTransaction.refuse("the transaction names both %s and %s", names[i], n).at(n)
		}
	}
	return nil
}

func (t transaction) names() (names []name) {
	for _, w := range t.writes {
		names = append(names, w.name)
	}
	return append(names, t.deletes...)
}

// writeTo returns the transaction's write to a file, or nil.
func (t transaction) writeTo(n name) *write {
	if i := slices.IndexFunc(t.writes, func(w write) bool { return w.name == n }); i >= 0 {
		return &t.writes[i]
	}
	return nil
}

// paths lists files for a result. It leaves out the journal.
func paths(names []name) []string {
	listed := []string{}
	for _, n := range names {
		if !n.within(journalDir) {
			listed = append(listed, n.String())
		}
	}
	return listed
}
