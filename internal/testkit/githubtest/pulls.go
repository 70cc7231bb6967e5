package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// trialMerge is the last pair of commits that a pull request was asked about, and whether they merge.
type trialMerge struct {
	base, head string
	clean      bool
}

func (h *Hub) pullObject(i *issue) object {
	owner, _, _ := strings.Cut(h.settings.Name, "/")
	branch := func(name, commit string) object {
		return object{"label": owner + ":" + name, "ref": name, "sha": commit, "repo": h.repoObject()}
	}
	o := h.commonObject(i)
	o["head"], o["base"], o["draft"] = branch(i.Branch, i.Head), branch(i.Base, i.baseAtPush), i.Draft
	o["merged_at"], o["merge_commit_sha"] = nil, strings.Repeat("7", 40) // That of a trial.
	if i.MergedAs != "" {
		o["merged_at"], o["merge_commit_sha"] = i.closedAt, i.MergedAs
	}
	return o
}

// singlePull alone says whether a pull request can be merged, and only from the second time that it is asked about two commits.
func (h *Hub) singlePull(i *issue) object {
	o := h.pullObject(i)
	o["mergeable"], o["mergeable_state"] = nil, "unknown"
	switch base := h.git.tips[i.Base]; {
	case i.Closed:
	case i.trial.base != base || i.trial.head != i.Head:
		_, clean := h.git.mergedTree(base, i.Head)
		i.trial = trialMerge{base: base, head: i.Head, clean: clean}
	case i.trial.clean && slices.ContainsFunc(h.ci.runs, func(r Run) bool { return r.commit == i.Head && r.Result != "success" }):
		o["mergeable"], o["mergeable_state"] = true, "unstable"
	case i.trial.clean:
		o["mergeable"], o["mergeable_state"] = true, "clean"
	default:
		o["mergeable"], o["mergeable_state"] = false, "dirty"
	}
	return o
}

func (h *Hub) routePulls() {
	h.route("GET /pulls", func(r *http.Request) reply {
		owner, _, _ := strings.Cut(h.settings.Name, "/")
		var listed []object
		for _, i := range h.inState(r) {
			if head := r.FormValue("head"); i.IsPull() && (head == "" || head == owner+":"+i.Branch) {
				listed = append(listed, h.pullObject(i))
			}
		}
		return h.page(r, "", listed)
	})
	h.route("POST /pulls", h.createPull)
	h.routeIssue("GET /pulls/{id}", func(_ *http.Request, i *issue) reply { return ok(h.singlePull(i)) })
	h.routeIssue("PATCH /pulls/{id}", h.updatePull)
	h.routeIssue("POST /pulls/{id}/requested_reviewers", h.requestReviewers)
	h.routeIssue("PUT /pulls/{id}/merge", func(r *http.Request, i *issue) reply {
		var asked struct {
			SHA    string
			Method string `json:"merge_method"`
		}
		h.read(r, &asked)
		return h.merge(i, cmp.Or(asked.SHA, i.Head), cmp.Or(asked.Method, "merge"))
	})
}

func (h *Hub) createPull(r *http.Request) reply {
	var asked struct {
		Title, Head, Base, Body string
		Draft                   bool
	}
	h.read(r, &asked)
	switch {
	case h.git.tips[asked.Head] == "":
		return invalid("head is invalid")
	case h.git.tips[asked.Base] == "":
		return invalid("base is invalid")
	case slices.ContainsFunc(h.issues, func(i *issue) bool { return !i.Closed && i.Branch == asked.Head && i.Base == asked.Base }):
		return invalid("A pull request already exists for " + asked.Head + ".")
	}
	i := h.open(Issue{Title: asked.Title, Body: asked.Body, Author: Self, Branch: asked.Head, Base: asked.Base, Draft: asked.Draft})
	return created(h.singlePull(i))
}

func (h *Hub) updatePull(r *http.Request, i *issue) reply {
	var asked struct{ Title, Body, Base string }
	h.read(r, &asked)
	if asked.Base != "" {
		if i.Closed || h.git.tips[asked.Base] == "" {
			return invalid("The base cannot be changed to " + asked.Base + ".")
		}
		i.Base, i.baseAtPush = asked.Base, h.git.tips[asked.Base]
	}
	i.Title, i.Body, i.updatedAt = cmp.Or(asked.Title, i.Title), cmp.Or(asked.Body, i.Body), now()
	return ok(h.singlePull(i))
}

func (h *Hub) requestReviewers(r *http.Request, i *issue) reply {
	var asked struct {
		Reviewers []string
		Teams     []string `json:"team_reviewers"`
	}
	h.read(r, &asked)
	if slices.ContainsFunc(asked.Reviewers, func(name string) bool { return name == i.Author || !canWrite(name) }) {
		return failure(http.StatusUnprocessableEntity, "Reviews may only be requested from collaborators.")
	}
	for _, name := range append(asked.Reviewers, asked.Teams...) {
		if !slices.Contains(i.Reviewers, name) {
			i.Reviewers, i.updatedAt = append(i.Reviewers, name), now()
		}
	}
	return created(h.pullObject(i))
}

// Merge merges a pull request as a person would, by the method "merge" or "squash".
func (h *Hub) Merge(number int, method string) {
	defer h.lock()()
	i := h.issues[number-1]
	if answer := h.merge(i, i.Head, method); answer.status != http.StatusOK {
		h.t.Errorf("merging #%d: %v", number, answer.body)
	}
}

// merge makes one commit of a rebase, as of a squash.
func (h *Hub) merge(i *issue, head, method string) reply {
	base := h.git.tips[i.Base]
	tree, clean := h.git.mergedTree(base, i.Head)
	switch {
	case i.Closed || i.Draft || !clean:
		return failure(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	case head != i.Head:
		return failure(http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case !slices.Contains(h.settings.MergeMethods, method):
		return failure(http.StatusMethodNotAllowed, "Such merges are not allowed on this repository.")
	case method == "merge" && h.settings.LinearOnly:
		return failure(http.StatusMethodNotAllowed, "This branch must not contain merge commits.")
	}
	args := []string{"commit-tree", "-m", fmt.Sprintf("%s (#%d)", i.Title, i.Number), "-p", base}
	if method == "merge" {
		args = append(args, "-p", head)
	}
	i.MergedAs, i.MergedBy = h.git.must("", append(args, tree)...), method
	i.close()
	h.move(i.Base, i.MergedAs)
	return ok(object{"sha": i.MergedAs, "merged": true, "message": "Pull Request successfully merged"})
}
