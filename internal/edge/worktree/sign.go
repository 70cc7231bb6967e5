package worktree

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
)

// signPatience bounds a signer, which may be waiting for a passphrase that nobody will type.
const signPatience = 30 * time.Second

// Sign replaces the commit that a sandboxed commit step has made by a signed one, if the user's settings ask for
// that. The step could not, since a sandbox hides the keys. Failed says that signing was wanted, and did not work.
func (g Guard) Sign(ctx context.Context) (failed bool, err error) {
	err = g.ifGuarded(ctx, func(w *workspace) error {
		if !w.rec.User.Signs {
			return nil
		}
		tip, err := w.git.commit(ctx, g.tree.branchRef())
		if err != nil || tip == "" || tip == w.rec.Start {
			return err
		}
		return signer{w}.sign(ctx, g.tree.branchRef(), tip)
	})
	return g.tree.Unsigned, err
}

// signer signs commits that were made in a workspace. The user's signing program runs outside any sandbox.
type signer struct{ w *workspace }

// signNew runs a git that may commit, and signs what HEAD is then, if the user's settings ask for that. HEAD is
// left as it is if it has not moved, or has only moved to the commit merged.
func (s signer) signNew(ctx context.Context, merged string, commit func() error) error {
	w := s.w
	if !w.rec.User.Signs {
		return commit()
	}
	before, err := w.git.commit(ctx, "HEAD")
	if err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	after, err := w.git.commit(ctx, "HEAD")
	if err != nil || after == before || after == merged {
		return err
	}
	return s.sign(ctx, "HEAD", after)
}

// sign moves a ref of the workspace's from a commit to a signed copy.
func (s signer) sign(ctx context.Context, ref, commit string) error {
	w := s.w
	if err := w.export(ctx, commit); err != nil {
		return err
	}
	signed := signedCopy(ctx, w.tree, commit)
	return cmp.Or(ctx.Err(), w.git.do(ctx, "update-ref", "-m", "midwatch: sign", ref, signed, commit))
}

// signedCopy returns a signed copy of a commit that the user's repository has. If signing fails, it sets Unsigned and
// returns the commit itself. It tries no more after that, since each try may take all of signPatience.
func signedCopy(ctx context.Context, t *Tree, commit string) string {
	if t.Unsigned {
		return commit
	}
	g := t.repo.signingGit().marked(t.Work.Dir)
	defer g.sweep(ctx)
	signed, err := signCommit(ctx, g, commit)
	if err != nil {
		t.Unsigned = true
		return commit
	}
	return signed
}

// signedIfAsked is signedCopy for when there is no workspace, whose record would have the user's settings.
func signedIfAsked(ctx context.Context, t *Tree, commit string) string {
	if signs, _, _ := t.repo.userGit().ask(ctx, "config", "--type=bool", "commit.gpgSign"); signs != "true" {
		return commit
	}
	return signedCopy(ctx, t, commit)
}

// signingGit has the settings of the user's checkout, and the repository's objects.
func (r repository) signingGit() git {
	g := r.userGit().withEnv("GIT_OBJECT_DIRECTORY=" + filepath.Join(r.place.GitDir, "objects"))
	g.timeout = min(cmp.Or(g.timeout, signPatience), signPatience)
	return g
}

var personAndDate = text.Pattern(`^(.*) <(.*)> (\d+ [-+]\d+)$`)

// signCommit returns a signed commit with all else the same, or the commit itself if it is signed already.
func signCommit(ctx context.Context, g git, commit string) (string, error) {
	raw, err := g.run(ctx, "cat-file", "commit", commit)
	if err != nil {
		return "", err
	}
	header, message, _ := strings.Cut(raw, "\n\n")
	args := []string{"commit-tree", "-S", commit + "^{tree}"}
	for line := range strings.SplitSeq(header, "\n") {
		switch field, value, _ := strings.Cut(line, " "); field {
		case "gpgsig", "gpgsig-sha256":
			return commit, nil
		case "parent":
			args = append(args, "-p", value)
		case "author", "committer":
			who := personAndDate().FindStringSubmatch(value)
			if who == nil {
				return "", errors.New("the commit names no " + field)
			}
			role := "GIT_" + strings.ToUpper(field)
			g = g.withEnv(role+"_NAME="+who[1], role+"_EMAIL="+who[2], role+"_DATE=@"+who[3])
		}
	}
	g.stdin = message + "\n"
	return g.run(ctx, args...)
}
