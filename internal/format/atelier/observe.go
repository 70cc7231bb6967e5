package atelier

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
)

const (
	gatesDir      name = "human-gates"
	openDir       name = gatesDir + "/open"
	resolvedDir   name = gatesDir + "/resolved"
	attemptsDir   name = "attempts"
	validationDir name = "validation"
)

// state is all that a tick has observed.
type state struct {
	now   time.Time
	loop  *loopState
	items *workItems
	jobs  *watchdogJobs

	gates        []gate
	fingerprints map[string][]string   // by item
	validations  map[string][]manifest // by item, the oldest first
	unreadable   []Unreadable
}

// Unreadable is a file that a tick had to do without.
type Unreadable struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// couldNotRead reports whether something at or below a path, or a folder above it, could not be read.
func (s *state) couldNotRead(n name) bool {
	return slices.ContainsFunc(s.unreadable, func(u Unreadable) bool {
		lost := name(strings.TrimPrefix(u.Path, folderName+"/"))
		return lost.within(n) || n.within(lost)
	})
}

type gate struct {
	CreatedAt  stamp    `json:"created_at"`
	State      string   `json:"state"`
	Items      []string `json:"blocked_work_items"`
	Resolution struct {
		At stamp `json:"resolved_at"`
	} `json:"resolution"`

	id   string
	open bool
}

func gateFile(id string) name { return openDir + name("/"+id+".json") }

type attempt struct {
	Item        string `json:"work_item_id"`
	Number      int    `json:"attempt"`
	Fingerprint string `json:"finding_fingerprint"` // the schema's key
	Alias       string `json:"fingerprint"`         // the script's
}

type manifest struct {
	Items      []string `json:"work_item_ids"`
	Commit     nullable `json:"candidate_commit"`
	FinishedAt stamp    `json:"finished_at"`
	Status     string   `json:"status"`
}

// How a validation can end.
const (
	passed           = "passed"
	failed           = "failed"
	environmentError = "environment_error"
)

// observe needs the three stores. Any other file that it cannot read is noted, and taken as unknown.
func (f *folder) observe() (*state, error) {
	loop, loopErr := loadRequired[loopState](f, loopFile)
	items, itemsErr := loadRequired[workItems](f, itemsFile)
	jobs, jobsErr := loadRequired[watchdogJobs](f, jobsFile)
	if first := cmp.Or(loopErr, itemsErr, jobsErr); first != nil {
		r := Explain(first)
		r.Message = errors.Join(loopErr, itemsErr, jobsErr).Error()
		return nil, r
	}
	s := &state{now: f.now.Truncate(time.Second), loop: loop, items: items, jobs: jobs, unreadable: []Unreadable{}}
	s.readGates(f)
	s.readAttempts(f)
	s.readValidations(f)
	return s, nil
}

// loadRequired is load for a store, which must exist.
func loadRequired[T any](f *folder, n name) (*T, error) {
	store, err := load[T](f, n)
	if store == nil && err == nil {
		return nil, StateFilesMissing.refuse("there is no %s", n).at(n)
	}
	return store, err
}

// eachFile visits the JSON files in and below a folder whose names match a pattern. It notes in s those that it cannot read.
func eachFile[T any](f *folder, s *state, dir name, pattern string, visit func(name, T)) {
	_ = fs.WalkDir(f.root.FS(), string(dir), func(p string, entry fs.DirEntry, err error) error {
		n := name(p)
		switch matches, _ := path.Match(pattern, path.Base(p)); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			s.unreadable = append(s.unreadable, Unreadable{n.String(), "cannot read " + n.String() + ": " + err.Error()})
		case matches && !strings.HasPrefix(entry.Name(), "."):
			if v, err := load[T](f, n); err != nil {
				s.unreadable = append(s.unreadable, Unreadable{n.String(), err.Error()})
			} else if v != nil {
				visit(n, *v)
			}
		}
		return nil
	})
}

func (s *state) readGates(f *folder) {
	for _, dir := range []name{openDir, resolvedDir} {
		eachFile(f, s, dir, "*.json", func(n name, g gate) {
			g.id = strings.TrimSuffix(path.Base(string(n)), ".json")
			g.open = dir == openDir && g.State != "resolved"
			s.gates = append(s.gates, g)
		})
	}
}

var attemptName = text.Pattern(`^attempts/(?:ATT-(.+)|(.+)/attempt)-(\d+)\.json$`)

// readAttempts reads both of upstream's layouts. An attempt that is in both counts once.
func (s *state) readAttempts(f *folder) {
	s.fingerprints = map[string][]string{}
	seen := map[attempt]bool{}
	eachFile(f, s, attemptsDir, "*.json", func(n name, a attempt) {
		if m := attemptName().FindStringSubmatch(string(n)); m != nil {
			number, _ := strconv.Atoi(m[3])
			a.Item = cmp.Or(a.Item, m[1], m[2])
			a.Number = cmp.Or(number, a.Number)
		}
		a.Fingerprint = cmp.Or(a.Fingerprint, a.Alias)
		a.Alias = ""
		if a.Number == 0 || !seen[a] {
			seen[a] = true
			s.fingerprints[a.Item] = append(s.fingerprints[a.Item], a.Fingerprint)
		}
	})
}

func (s *state) readValidations(f *folder) {
	var ended []manifest
	eachFile(f, s, validationDir, "manifest.json", func(_ name, m manifest) {
		if m.Status == passed || m.Status == failed || m.Status == environmentError {
			ended = append(ended, m)
		}
	})
	slices.SortStableFunc(ended, func(a, b manifest) int { return a.FinishedAt.time().Compare(b.FinishedAt.time()) })
	s.validations = map[string][]manifest{}
	for _, m := range ended {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(m.Items))) {
			s.validations[id] = append(s.validations[id], m)
		}
	}
}
