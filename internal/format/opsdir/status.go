package opsdir

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

const (
	statusDir  = "outputs"
	statusExt  = ".status"
	statusMark = "\nwritten by: midwatch\n"
)

// StatusName is the name of a reporter's status file, less its extension.
func StatusName(by fleet.Reporter) string { return by.Service + "-" + by.Agent }

// Reporters lists all the reporters whose status file would have a name: a-b-c is agent b-c of
// service a, and agent c of service a-b.
func Reporters(name string) (all []fleet.Reporter) {
	for i, c := range name {
		if c == '-' && i > 0 && i < len(name)-1 {
			all = append(all, fleet.Reporter{Service: name[:i], Agent: name[i+1:]})
		}
	}
	return all
}

// PutStatus writes the status file of one reporter, or of several that share its name.
func (f *Folder) PutStatus(all []fleet.Standing) error {
	return f.put(statusDir+"/"+StatusName(all[0].Reporter)+statusExt, statusMark, statusFile(all))
}

// gravestFirst puts first what a reader must not miss, so that a shared file says DONE only if all its reporters are done.
func gravestFirst(all []fleet.Standing) []fleet.Standing {
	order := []fleet.Keyword{fleet.StatusBlockedExternal, fleet.StatusBlocked, fleet.StatusFailed, fleet.StatusRunning, fleet.StatusDone}
	return slices.SortedStableFunc(slices.Values(all), func(a, b fleet.Standing) int {
		return cmp.Compare(slices.Index(order, a.Keyword), slices.Index(order, b.Keyword))
	})
}

// statusFile returns a status file's content, which has the keyword alone on line 1.
// Every other line opens with a label, so no agent's words can pass for a keyword.
func statusFile(all []fleet.Standing) []byte {
	all = gravestFirst(all)
	s := all[0]
	var task string
	if s.Task != 0 {
		task = s.Task.String()
	}
	var others []string
	for _, other := range all[1:] {
		others = append(others, other.Name()+", which is "+strings.ToLower(string(other.Keyword)))
	}
	return []byte(statusLines(s.Status) + labelled("service", s.Service) + labelled("agent", s.Agent) + labelled("task", task) +
		labelled("since", s.Since.UTC().Format(time.RFC3339)) + labelled("shared with", strings.Join(others, "; ")) + statusMark[1:])
}

func statusLines(s fleet.Status) string {
	return string(s.Keyword) + "\n" + labelled("details", s.Details) +
		labelled("category", s.Category) + labelled("missing", s.Missing) + labelled("action", s.Action)
}

func labelled(label, value string) string {
	value = oneLine(value)
	if value == "" {
		return ""
	}
	return label + ": " + value + "\n"
}

func oneLine(s string) string { return text.Line(s, len(s)+1) }
