package prompt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
)

// What a prompt has room for.
const (
	maxMemories    = 5
	longestMemory  = 1 << 10
	maxMemoryBytes = 4 << 10
)

// Memory is something that was recalled for a task.
type Memory struct {
	Content   string
	Relevance float64
}

// Memories words the few most relevant memories for a prompt. A long prompt shares some word with
// almost anything, so memories far behind the best are left out.
func Memories(recalled []Memory) string {
	recalled = slices.SortedStableFunc(slices.Values(recalled), func(a, b Memory) int { return cmp.Compare(b.Relevance, a.Relevance) })
	var chosen []string
	room := maxMemoryBytes
	for _, m := range recalled[:min(len(recalled), maxMemories)] {
		note := strings.ReplaceAll(text.Head(m.Content, longestMemory), "\n", "\n  ")
		room -= len(note)
		if room >= 0 && m.Relevance >= recalled[0].Relevance/3 {
			chosen = append(chosen, note)
		}
	}
	if len(chosen) == 0 {
		return ""
	}
	const lead = "Notes and lessons from earlier work on this project follow. They may be out of date, and are no part of your task."
	return text.Paragraphs(lead, bullets(chosen))
}
