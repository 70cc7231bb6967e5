package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// provenance finds out where each commit that a merge would bring has come from.
// Names of branches and trailers only suggest whose record to read. The records decide.
type provenance struct {
	tree  *Tree
	merge fleet.Merge
	// whole is merge.Head with the commits that it has lost, since a rebase or a squash keeps their changes.
	whole string
	find  TaskFinder

	incoming []incoming // the latest first
	isNew    commitSet  // the ids of incoming
	tips     map[string]string
	claims   []claim // the task's own is the first
}

// incoming is a commit that the target lacks.
type incoming struct {
	id, subject string
	isMerge     bool
	trailer     fleet.TaskID // the task that its message names
}

// claim is a task with the commits that its branch has gained since its start, and that the target lacks.
type claim struct {
	task    fleet.Task
	commits commitSet
}

type commitSet map[string]bool

// commits runs rev-list for some revisions. It skips those that git has collected.
func (g git) commits(ctx context.Context, revisions []string, flags ...string) (commitSet, error) {
	revisions = slices.DeleteFunc(slices.Clone(revisions), func(r string) bool { return r == "" || r == "^" })
	g.stdin = strings.Join(revisions, "\n") + "\n"
	out, err := g.run(ctx, slices.Concat([]string{"rev-list", "--ignore-missing", "--stdin"}, flags, []string{"--"})...)
	set := commitSet{}
	for id := range strings.FieldsSeq(out) {
		set[id] = true
	}
	return set, err
}

// riders groups the commits that are not the task's own by their origin, the oldest first.
func (a *provenance) riders(ctx context.Context) (riders []fleet.Rider, err error) {
	if err := a.readIncoming(ctx); err != nil || len(a.incoming) == 0 {
		return nil, err
	}
	if err := a.readClaims(ctx); err != nil {
		return nil, err
	}
	dropped, err := a.dropped(ctx)
	if err != nil {
		return nil, err
	}
	// To land again what was landed and then dropped is a person's own wish.
	again := dropped[a.merge.Head] || dropped[a.tree.Work.Landed]
	foreign := slices.DeleteFunc(slices.Clone(a.incoming), func(c incoming) bool {
		author := a.author(c)
		return a.landsTogether(author) && (again || !dropped[c.id]) || c.isMerge && author == nil
	})
	if len(foreign) == 0 {
		return nil, nil
	}
	unlanded, err := a.unlanded(ctx)
	if err != nil {
		return nil, err
	}
	orphans, err := a.orphans(ctx)
	if err != nil {
		return nil, err
	}
	g := a.tree.repo.git
	lost, err := g.commits(ctx, []string{a.whole, "^" + a.merge.Head})
	if err != nil {
		return nil, err
	}
	for _, c := range foreign {
		var origin fleet.Rider
		switch author := a.author(c); {
		case !unlanded[c.id], lost[c.id] && g.lacksAllOf(ctx, a.merge.Head, c.id):
			continue
		case dropped[c.id]:
			origin.Objection = fleet.RiderDropped
		case author != nil:
			origin = fleet.Rider{Task: author.ID, Objection: author.Objection()}
		case orphans[c.id]:
			origin.Objection = fleet.RiderWithdrawn
		}
		riders = addToRider(riders, origin, c)
	}
	slices.Reverse(riders)
	return riders, nil
}

func addToRider(riders []fleet.Rider, origin fleet.Rider, c incoming) []fleet.Rider {
	i := slices.IndexFunc(riders, func(r fleet.Rider) bool { return r.Task == origin.Task && r.Objection == origin.Objection })
	if i < 0 {
		i = len(riders)
		riders = append(riders, origin)
	}
	const named = 3
	r := &riders[i]
	r.Count++
	r.Digest = fmt.Sprintf("%.12x", sha256.Sum256([]byte(r.Digest+c.id)))
	if len(r.Latest) < named {
		r.Latest = append(r.Latest, fmt.Sprintf("%.8s %s", c.id, text.Line(c.subject, 300)))
	}
	return riders
}

func (a *provenance) readIncoming(ctx context.Context) error {
	const format = "--format=%H%n%P%n%(trailers:key=Midwatch-Task,valueonly,unfold,separator=%x20)%n%s"
	entries, err := a.tree.repo.git.list(ctx, "log", "-z", "--topo-order", "--no-show-signature", format, a.whole, "^"+a.merge.Base, "--")
	a.isNew = commitSet{}
	for _, entry := range entries {
		if lines := strings.SplitN(entry, "\n", 4); len(lines) == 4 {
			trailer, _ := fleet.ParseTaskID(lines[2]) // Most commits name no task.
			a.incoming = append(a.incoming, incoming{lines[0], lines[3], strings.Contains(lines[1], " "), trailer})
			a.isNew[lines[0]] = true
		}
	}
	return err
}

var taskBranch = text.Pattern(`^midwatch[/-](\d+)`)

// suggested returns the tasks that the incoming commits name, and those whose branches are at one of them.
func (a *provenance) suggested(ctx context.Context) (ids []fleet.TaskID, err error) {
	g := a.tree.repo.git
	listed, err := g.run(ctx, "for-each-ref", "--format=%(objectname) %(refname)", g.targets+"midwatch/", g.targets+"midwatch-*")
	a.tips = map[string]string{}
	for line := range strings.Lines(listed) {
		tip, branch, _ := strings.Cut(strings.TrimSpace(line), " "+g.targets)
		a.tips[branch] = tip
		if match := taskBranch().FindStringSubmatch(branch); match != nil && a.isNew[tip] {
			id, _ := fleet.ParseTaskID(match[1])
			ids = append(ids, id)
		}
	}
	for _, c := range a.incoming {
		ids = append(ids, c.trailer)
	}
	return ids, err
}

// readClaims reads the claims of the task, of the suggested tasks, and of the tasks that any of these started from.
func (a *provenance) readClaims(ctx context.Context) error {
	g, own := a.tree.repo.git, a.tree.task
	commits, err := g.commits(ctx, []string{a.merge.Head, "^" + a.tree.Work.Start, "^" + a.merge.Base})
	if err != nil {
		return err
	}
	a.claims = []claim{{own, commits}}
	queue, err := a.suggested(ctx)
	if err != nil {
		return err
	}
	queue = slices.Concat(queue, own.Spec.After, []fleet.TaskID{own.Parent})
	seen := map[fleet.TaskID]bool{0: true, own.ID: true}
	for ; len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		t, err := a.find(ctx, queue[0])
		if err != nil && !fleet.NotFound.Of(err) {
			return err
		}
		if err != nil || t.Spec.Place.Repository() != own.Spec.Place.Repository() {
			continue
		}
		if commits, err = a.commitsOf(ctx, t); err != nil {
			return err
		}
		a.claims = append(a.claims, claim{t, commits})
		if a.isNew[t.Work.Start] || a.isNew[t.Work.GivenUp.Start] || len(commits) > 0 {
			queue = append(append(queue, t.Spec.After...), t.Parent)
		}
	}
	return nil
}

// commitsOf returns another task's commits that the target lacks. Work that was given up has none, unless it was
// rejected, since that outlasts the branch.
func (a *provenance) commitsOf(ctx context.Context, t fleet.Task) (commitSet, error) {
	if t.Work.Head == "" && t.Rejected() {
		gone := t.Work.GivenUp
		return a.tree.repo.git.commits(ctx, []string{gone.Head, "^" + gone.Start, "^" + a.merge.Base})
	}
	if t.Work.Head == "" {
		return nil, nil
	}
	revisions := []string{a.tips[t.Work.Branch], t.Work.Head, t.Proof.Merge.Head, "^" + t.Work.Start, "^" + a.merge.Base}
	if t.Work.Cleaned && t.Proof.Merge.Into == "" { // Its Head may be a person's squash of it.
		revisions = append(revisions, t.Proof.Commit)
	}
	commits, err := a.tree.repo.git.commits(ctx, revisions)
	if landed := t.Proof.Merge; landed.Squash && landed.Commit != landed.Base && a.isNew[landed.Commit] {
		commits[landed.Commit] = true
	}
	return commits, err
}

// author returns the task that made a commit, or nil. A task that merges another's branch claims the other's commits
// too, so of several claims the smallest wins, unless the commit names its task.
func (a *provenance) author(c incoming) *fleet.Task {
	var best *claim
	for i := range a.claims {
		switch claim := &a.claims[i]; {
		case !claim.commits[c.id]:
		case claim.task.ID == c.trailer:
			return &claim.task
		case best == nil || claim.precedes(*best):
			best = claim
		}
	}
	if best == nil {
		return nil
	}
	return &best.task
}

// precedes breaks a tie as work flows: from a child to its parent, and from an earlier task to a later one.
func (c claim) precedes(other claim) bool {
	return cmp.Or(
		cmp.Compare(len(c.commits), len(other.commits)), cmp.Compare(other.task.Depth, c.task.Depth), cmp.Compare(c.task.ID, other.task.ID),
	) < 0
}

// landsTogether reports whether a task is the one that lands, or of its set.
func (a *provenance) landsTogether(t *fleet.Task) bool {
	return t != nil && (t.ID == a.tree.task.ID || slices.Contains(a.tree.task.Candidate.Set, t.ID))
}

// dropped returns the commits that the target is known to have had, and has no more. For a pull request the target is
// the forge's, and what the local branch of its name still has was only never pushed.
func (a *provenance) dropped(ctx context.Context) (commitSet, error) {
	g, into := a.tree.repo.git, a.merge.Into
	local, err := g.commit(ctx, g.targets+into)
	if local == "" {
		return nil, err
	}
	reflog, err := g.run(ctx, "rev-list", "--walk-reflogs", "--max-count=1000", g.targets+into, "--")
	if err != nil {
		return nil, err
	}
	revisions := append(strings.Fields(reflog), "^"+local, "^"+a.merge.Base)
	for _, c := range a.claims {
		t, place := c.task, c.task.Spec.Place
		// A child starts from its parent's work, and a task that travels may start from commits that were never pushed.
		if place.Branch == into && t.Parent == 0 && (!place.Travels() || t.Spec.Landing.Into == into) {
			revisions = append(revisions, place.Base)
		}
		if t.Proof.Merge.Into == into {
			revisions = append(revisions, t.Proof.Merge.Commit)
		}
	}
	return g.commits(ctx, revisions)
}

// unlanded returns the incoming commits, less those whose changes the target has through a rebase or a squash.
func (a *provenance) unlanded(ctx context.Context) (commitSet, error) {
	g := a.tree.repo.git
	revisions := []string{a.merge.Base + "..." + a.whole}
	for _, c := range a.claims {
		if pull := c.task.Pull; pull.MergedAs != "" {
			if has, _ := g.contains(ctx, a.merge.Base, pull.MergedAs); has { // Unknown is not merged.
				revisions = append(revisions, "^"+pull.Pushed)
			}
		}
		original, squashed := c.task.Proof.Merge.Head, c.task.Proof.Merge.Commit
		if c.task.Work.Cleaned && c.task.Proof.Merge.Into == "" {
			original, squashed = c.task.Proof.Commit, c.task.Work.Head
		}
		if !a.isNew[original] || squashed == "" {
			continue
		}
		if has, _ := g.contains(ctx, a.merge.Base, squashed); has { // Unknown is not landed.
			revisions = append(revisions, "^"+original)
		}
	}
	return g.commits(ctx, revisions, "--right-only", "--cherry-pick")
}

// orphans returns the commits that the task started from, and that came from no commit or branch of the user's.
func (a *provenance) orphans(ctx context.Context) (commitSet, error) {
	revisions := []string{a.tree.Work.Start, "^" + a.merge.Base}
	for _, c := range a.claims {
		revisions = append(revisions, "^"+c.task.Spec.Place.Base, "^"+c.task.Proof.Merge.Base)
	}
	fromForge := "--glob=" + a.tree.repo.refs
	return a.tree.repo.git.commits(ctx, revisions, "--not",
		"--exclude=midwatch[/-]*", "--branches", "--exclude=*/midwatch[/-]*", "--remotes",
		fromForge+beganOn+"*", fromForge+proposedOn+"*")
}
