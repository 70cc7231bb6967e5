package atelier

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"
)

// request is an operation under the id that its caller chose, if the caller chose one. The
// request's receipt is written in the operation's transaction, so neither outlives a crash alone.
type request struct{ id, digest string }

type receipt[R any] struct {
	ID     string `json:"request_id"`
	Digest string `json:"digest"`
	Result R      `json:"result"`
}

func newRequest(id, operation string, payload []byte) (request, error) {
	const maxID = 200
	if len(id) > maxID || !utf8.ValidString(id) || strings.ContainsRune(id, 0) {
		return request{}, BadUsage.refuse("a request id is at most %d bytes of UTF-8 text", maxID)
	}
	return request{id, fmt.Sprintf("%s %x", operation, sha256.Sum256(payload))}, nil
}

func (q request) file() name {
	return name(fmt.Sprintf("%s/%x.json", string(journalDir), sha256.Sum256([]byte(q.id))))
}

// earlierResult returns the result that a request had before, or nil.
func earlierResult[R any](f *folder, q request) (*R, error) {
	if q.id == "" {
		return nil, nil
	}
	// The digest is read first, since another operation's result has another shape.
	asked, err := load[receipt[struct{}]](f, q.file())
	if asked == nil {
		return nil, err
	}
	if asked.Digest != q.digest {
		return nil, RequestReused.refuse("the request id %q was used for a different request; choose a new id", q.id)
	}
	first, err := load[receipt[R]](f, q.file())
	if first == nil {
		return nil, err
	}
	return &first.Result, nil
}

// commitWithReceipt commits a transaction, which may be empty, with the result that a repeat of the request will get.
func commitWithReceipt[R any](f *folder, q request, t transaction, result R) error {
	t.requestID = q.id
	if q.id != "" {
		t.writes = append(t.writes, write{name: q.file(), content: compact(receipt[R]{q.id, q.digest, result})})
	}
	if len(t.names()) == 0 {
		return nil
	}
	return f.commit(t)
}
