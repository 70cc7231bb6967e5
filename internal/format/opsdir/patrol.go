package opsdir

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Entry is one patrol in the journal.
type Entry struct {
	At                     time.Time
	Health, Actions, Filed []string
	Findings               []Noted
}

// Noted is a finding, and what became of it.
type Noted struct {
	Priority        fleet.Priority
	Message, Action string
}

// PutJournal appends an entry to its day's page.
func (f *Folder) PutJournal(e Entry) error {
	var page strings.Builder
	section := func(title string, items []string) {
		if len(items) == 0 {
			items = []string{"None"}
		}
		fmt.Fprintf(&page, "\n### %s\n\n- %s\n", title, strings.Join(items, "\n- "))
	}
	var findings []string
	for _, n := range e.Findings {
		findings = append(findings, fmt.Sprintf("[%s] %s — %s", n.Priority, literal(n.Message), literal(n.Action)))
	}
	fmt.Fprintf(&page, "\n## Supervisor run — %s\n", e.At.UTC().Format("15:04:05 UTC"))
	section("Health status", literals(e.Health))
	section("Findings", findings)
	section("Actions taken", literals(e.Actions))
	section("Vault items filed", literals(e.Filed))
	day := e.At.UTC().Format(time.DateOnly)
	return f.edit(path.Join("journal/supervisor", day+".md"), func(old []byte) ([]byte, error) {
		if len(old) == 0 {
			return []byte("# Supervisor journal, " + day + "\n" + page.String()), nil
		}
		return []byte(strings.TrimSuffix(string(old), "\n") + "\n" + page.String()), nil
	})
}

func literals(lines []string) []string {
	all := make([]string, len(lines))
	for i, line := range lines {
		all[i] = literal(line)
	}
	return all
}

// VaultItem returns where a patrol's gate is mirrored while it is open.
func VaultItem(g fleet.Gate) string {
	return fmt.Sprintf("vault/pending/supervisor-%s-%d.md", text.Slug(g.Finding.Key, 60), g.ID)
}

// PutVaultItem mirrors a patrol's gate: in pending/ while it is open, and then in
// resolved/. What a person has added to the item moves with it.
func (f *Folder) PutVaultItem(g fleet.Gate) error {
	pending := VaultItem(g)
	if g.Open() {
		return f.edit(pending, func(old []byte) ([]byte, error) {
			if len(old) > 0 {
				return old, nil
			}
			const layout = "# %s\n\n## What\n\n%s\n\n## Why\n\nPriority %s. %s\n\n## Unblocks\n\n%s\n\n" +
				"`midwatch gate resolve %s %s` answers this.\n"
			return fmt.Appendf(nil, layout, literal(text.Line(g.Question, 100)), literal(g.Question),
				g.Finding.Priority, literal(g.Why), literal(g.Finding.Unblocks), g.ID, g.Options[0]), nil
		})
	}
	item, err := f.read(pending)
	if item == nil {
		return err
	}
	item = fmt.Appendf(item, "\n## Resolved\n\nAt %s, by %s: %s\n",
		g.ResolvedAt.Format(time.RFC3339), literal(g.ResolvedBy), literal(g.Answer+". "+g.Note))
	if err := f.edit(path.Join("vault/resolved", path.Base(pending)), func([]byte) ([]byte, error) { return item, nil }); err != nil {
		return err
	}
	if err := f.root.Remove(pending); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Guide returns the folder's own knowledge guide on a topic, or nothing.
func (f *Folder) Guide(topic string) (string, error) {
	data, err := f.read(path.Join("knowledge", topic+".md"))
	if err == nil {
		data, err = text.DecodeStrictly(data)
	}
	if err != nil {
		return "", fmt.Errorf("the guide on %s: %w", topic, err)
	}
	return string(data), nil
}
