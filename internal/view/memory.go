package view

import (
	"context"
	"time"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/memory"
)

// Recalled is an entry as users see it.
type Recalled struct {
	ID         string      `json:"id"`
	Type       memory.Type `json:"type"`
	Content    string      `json:"content"`
	Tags       []string    `json:"tags"`
	Importance float64     `json:"importance"`
	Relevance  *float64    `json:"relevance"`
	UpdatedAt  time.Time   `json:"updated_at"`
}

// EntryOf shows an entry. A relevance of 0 means that the entry was not searched for.
func EntryOf(e memory.Entry, relevance float64) Recalled {
	return Recalled{e.ID, e.Type, text.Clean(e.Content), listed(e.Tags), e.Importance, optional(relevance), e.Updated.UTC()}
}

// Recall returns the entries of the memory that match a request, the most relevant first. It needs no store.
func Recall(ctx context.Context, env proc.Env, q request.Recall) ([]Recalled, error) {
	m, err := state.MemoryOf(ctx, env, q.Partition)
	if err != nil {
		return nil, err
	}
	matches, err := m.Recall(ctx, memory.Query{Text: q.Query, Type: memory.Type(q.Type), Tags: q.Tags, Limit: q.Limit})
	return Each(matches, func(match memory.Match) Recalled { return EntryOf(match.Entry, match.Relevance) }), err
}
