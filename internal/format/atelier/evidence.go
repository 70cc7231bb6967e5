package atelier

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/files"
)

type completion struct {
	Manifest string            `json:"validation_manifest"`
	Evidence []string          `json:"evidence_refs"`
	Checks   []json.RawMessage `json:"verify_checks"`
}

// proven reports whether a done item has a passed validation, a check, and a file of evidence.
func (f *folder) proven(it *item) bool {
	var c completion
	if json.Unmarshal(it.Completion, &c) != nil || len(c.Checks) == 0 {
		return false
	}
	var m manifest
	data, err := f.repo.read(c.Manifest)
	if err != nil || decode(data, &m) != nil || m.Status != passed || !slices.Contains(m.Items, it.ID) {
		return false
	}
	return slices.ContainsFunc(c.Evidence, func(path string) bool {
		path = f.repo.relative(path)
		return filepath.IsLocal(path) && files.Exists(filepath.Join(f.repo.Root, path))
	})
}

// relative makes an absolute path relative to the repository's root.
func (r Repo) relative(path string) string {
	if rel, err := filepath.Rel(r.Root, path); err == nil && filepath.IsAbs(path) {
		return rel
	}
	return path
}
