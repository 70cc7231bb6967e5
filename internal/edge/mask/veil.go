package mask

import (
	"slices"

	"github.com/midwatch/midwatch/internal/fleet"
)

// Veiled stands for a text that a sandboxed run may not read.
const Veiled = "[hidden from this run]"

var veil reword = func(words string) string {
	if words == "" {
		return ""
	}
	return Veiled
}

// Veil takes out of a record all that a hidden task may have printed or said. Its title and its instructions stay.
func Veil[T any](record *T, hidden func(fleet.TaskID) bool) {
	switch r := any(record).(type) {
	case *fleet.Task:
		if hidden(r.ID) {
			title := r.Title
			*r = wordsOfTask(*r, veil)
			r.Title = title
		}
	case *fleet.Run:
		if hidden(r.ID.Task) {
			*r = wordsOfRun(*r, veil)
		}
	case *fleet.Gate:
		if slices.ContainsFunc(r.Tasks, hidden) {
			veil.gate(r)
		}
	case *fleet.Report:
		if hidden(r.Run.Task) {
			r.Document = nil
			*r = wordsOfReport(*r, veil)
		}
	case *fleet.Event:
		if hidden(r.Task) {
			veil.all(&r.Reason)
		}
	case *fleet.Alert:
		if hidden(r.Task) {
			veil.all(&r.Message)
		}
	case *fleet.Breaker:
		if hidden(r.Task) {
			veil.all(&r.LastError)
		}
	}
}
