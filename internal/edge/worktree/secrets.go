package worktree

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/login/loginkeys"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/edge/mask"
	"github.com/midwatch/midwatch/internal/home"
)

// maxSecretFiles bounds how many copied files are searched for secrets, since a glob may bring in a whole folder of data.
const maxSecretFiles = 500

// secretsOf returns all the secrets that a task has on this host: in its environment, the setting env, its agents'
// profiles, the accounts' logins, and the files that it copies. A person's shell may have other values than the task had.
func secretsOf(ctx context.Context, t *Tree) []secret.Secret {
	saved, _ := home.ReadEnv(t.site.Home.EnvFile(t.task.Env)) // A finished task has none.
	env := t.repo.plainGit.env.With(saved...)
	inLogins := loginkeys.In(t.site.Machine().Logins, env)
	inEnv := slices.Concat(secret.InEnv(env), secret.InEnv(t.repo.plainGit.env))
	return slices.Concat(inEnv, mask.InSettings(t.task, env), inLogins, CopiedSecrets(ctx, t), SecretsInWork(t))
}

// CopiedSecrets returns the secrets in the files that a task copies. They are read in the user's checkout, where the
// task cannot have changed them.
func CopiedSecrets(ctx context.Context, t *Tree) (secrets []secret.Secret) {
	globs := slices.Concat(t.task.Spec.Copy, t.task.Candidate.Copy)
	if len(globs) == 0 || t.repo.place.InPlace { // In place nothing is copied, and the folder may be an agent's, unfit to run git in.
		return nil
	}
	from := Checkout{Place: t.repo.place, git: t.repo.plainGit}
	paths, _ := from.Untracked(ctx, globs) // What cannot be listed cannot be copied either.
	for _, path := range paths[:min(len(paths), maxSecretFiles)] {
		source := filepath.Join(from.Root, path)
		if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() || info.Size() > secret.MaxFile {
			continue
		}
		if content, err := os.ReadFile(source); err == nil {
			secrets = append(secrets, secret.InFile(path, content)...)
		}
	}
	return secrets
}

// SecretsInWork returns the secrets that were found in the task's work, for as long as it has a workspace on this host.
func SecretsInWork(t *Tree) []secret.Secret {
	rec, _ := recordPathsOf(t.site.Home, t.Work.Dir).read()
	return rec.Secrets
}
