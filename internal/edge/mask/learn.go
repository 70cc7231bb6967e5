package mask

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/midwatch/midwatch/internal/base/login"
	"github.com/midwatch/midwatch/internal/base/login/loginkeys"
	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/base/secret"
	"github.com/midwatch/midwatch/internal/base/vars"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
)

// Copies reads the secrets in the files that a task copies.
type Copies func(context.Context) []secret.Secret

// Add has the filter know some secrets.
func (f *Filter) Add(secrets ...secret.Secret) { f.known().Add(secrets...) }

// Learn has the filter know a task's secrets. Many tasks share an environment and the files to copy, so what has been read
// lately is not read again.
func (f *Filter) Learn(ctx context.Context, t fleet.Task, copies Copies) {
	var env proc.Env
	isNew := f.sources.add("env", t.Env)
	if t.Env != "" && (isNew || len(t.Spec.Variables) > 0) {
		env, _ = home.ReadEnv(f.home.EnvFile(t.Env)) // A finished task has none, nor has one from another host.
	}
	if isNew {
		f.known().Add(secret.InEnv(env)...)
	}
	t = f.OpenTask(t)
	f.known().Add(slices.Concat(InSettings(t, env), inScripts(t.Spec))...)
	if len(t.Spec.Copy) > 0 && f.sources.add(t.Spec.Place.Root, t.Spec.Copy...) {
		f.known().Add(copies(ctx)...)
	}
}

// LearnForRun is Learn for a run that is about to copy its files, and so reads them as they are now.
func (f *Filter) LearnForRun(ctx context.Context, t fleet.Task, copies Copies) {
	f.Learn(ctx, t, func(context.Context) []secret.Secret { return nil })
	f.known().Add(copies(ctx)...)
}

// LearnLogins has the filter know the secrets in the accounts' logins, as a task's environment fills them in.
func (f *Filter) LearnLogins(logins login.Set, t fleet.Task) {
	if len(logins) == 0 {
		return
	}
	env, err := home.ReadEnv(f.home.EnvFile(t.Env))
	if err != nil { // The task has finished, or is from another host.
		env = f.env
	}
	f.known().Add(loginkeys.In(logins, env)...)
}

// LearnLoginsOnce is LearnLogins for one of many tasks. It asks for the logins only if it has not done so lately.
func (f *Filter) LearnLoginsOnce(logins func() login.Set, t fleet.Task) {
	if f.sources.add("logins", t.Env) {
		f.LearnLogins(logins(), t)
	}
}

// InSettings returns the secrets in a task's variables and in its agents' profiles. env is what the variables refer to.
func InSettings(t fleet.Task, env proc.Env) []secret.Secret {
	definitions := map[string]string{}
	variables := slices.Concat(t.Candidate.Variables, t.Spec.Variables)
	for _, v := range variables {
		definitions[v.Name] = v.Value
	}
	filled := vars.Fill(definitions, env.Get)
	entries := slices.Clone(t.Spec.Env)
	for _, v := range variables {
		entries = append(entries, v.Name+"="+filled[v.Name])
	}
	secrets := secret.InEnv(entries)
	agents := t.Spec.Agents()
	if t.Asked.Reviewer != nil {
		agents = append(agents, *t.Asked.Reviewer)
	}
	for _, agent := range agents {
		if agent.Name != fleet.Plain {
			secrets = append(secrets, secret.InCommand(slices.Concat(agent.Command, agent.Args)...)...)
		}
	}
	return secrets
}

// inScripts returns what looks like a secret in a task's own commands. It is masked, but unlike a secret that the task was
// handed it may go into a commit: to write it there may be what the command is for.
func inScripts(s fleet.Spec) (secrets []secret.Secret) {
	if s.Agent.Name == fleet.Plain {
		secrets = secret.InCommand(s.Agent.Command...)
	}
	for _, script := range slices.Concat(s.Setup, s.Checks, s.Teardown) {
		secrets = append(secrets, secret.InCommand(script.Command)...)
	}
	for _, service := range s.Services {
		secrets = append(secrets, secret.InCommand(service.Command, service.Ready)...)
	}
	return secrets
}

// recent is the sources of secrets that have been read in the last few seconds.
type recent struct {
	mu    sync.Mutex
	since time.Time
	keys  map[string]bool
}

// add reports whether a source was not there yet.
func (r *recent) add(kind string, names ...string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys == nil || time.Since(r.since) > 5*time.Second {
		r.since, r.keys = time.Now(), map[string]bool{}
	}
	key := kind + "\x00" + strings.Join(names, "\x00")
	isNew := !r.keys[key]
	r.keys[key] = true
	return isNew
}
