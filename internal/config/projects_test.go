package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/fleet"
)

func TestAProjectComesFromSettingsAndElseFromDisintosVariables(t *testing.T) {
	env := proc.Env{
		"PROJECT_NAME=my-app", "PROJECT_REPO_ROOT=/src/app", "PRIMARY_BRANCH=trunk",
		"FORGE_API=https://forge.test/api/v1/repos/o/app", "FORGE_TOKEN=agents", "FORGE_SUPERVISOR_TOKEN=s",
		"WOODPECKER_SERVER=https://ci.test/", "WOODPECKER_TOKEN=w", "WOODPECKER_REPO_ID=3",
		"MIDWATCH_PROJECTS_MY_APP_WOODPECKER_REPO_ID=4",
	}
	c, err := loadFile(t, "projects.my-app.primary_branch = 'main'", env...)
	if err != nil {
		t.Fatal(err)
	}
	want := []WatchedProject{{
		Name: "my-app", Checkout: "/src/app", Branch: "main", Intake: Intake{Poll: DefaultPoll},
		Forge:      fleet.Forge{Kind: fleet.Gitea, API: "https://forge.test/api/v1", Repo: "o/app", TokenEnv: "FORGE_SUPERVISOR_TOKEN"},
		Woodpecker: Woodpecker{"https://ci.test", "WOODPECKER_TOKEN", 4},
	}}
	if diff := cmp.Diff(want, c.Projects()); diff != "" {
		t.Error(diff)
	}
	if left := c.Conceal(env); left.Get("FORGE_SUPERVISOR_TOKEN")+left.Get("WOODPECKER_TOKEN") != "" || left.Get("FORGE_TOKEN") == "" {
		t.Errorf("a run would get %q", left)
	}
	if c, err := loadFile(t, "", "PROJECT_NAME=Some Thing", "FORGE_REPO=x"); err != nil || len(c.Projects()) > 0 {
		t.Errorf("unrelated variables gave a project, or the error %v", err)
	}
}

func TestAnUnnamedTokenGoesToOneHost(t *testing.T) {
	const projects = `
		projects.a = {api = "https://a.test", repo = "o/a"}
		projects.b = {api = "https://b.test", repo = "o/b"}
		projects.c = {api = "https://c.test/api/v3", repo = "o/c"}
		projects.d = {forge = "github", repo = "o/d"}`
	for forgeAPI, want := range map[string]string{
		"":                                ",,,GH_TOKEN,",
		"https://b.test/api/v1/repos/o/b": ",FORGE_TOKEN,,GH_TOKEN,",
	} {
		c, err := loadFile(t, projects, "FORGE_TOKEN=f", "GH_TOKEN=g", "FORGE_API="+forgeAPI)
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		for _, p := range c.Projects() {
			got.WriteString(p.Forge.TokenEnv + ",")
		}
		if got.String() != want {
			t.Errorf("with FORGE_API=%s the tokens are %q, want %q", forgeAPI, &got, want)
		}
	}
}

func TestBadProjectsAreBlamedWithoutTheirSecrets(t *testing.T) {
	for keys, want := range map[string]string{
		"forge = 'gitee'":                        `mine.toml:2: [projects.p] has the unknown forge "gitee"; the nearest is "gitea"`,
		"repo = 'o/app'":                         "needs api",
		"forge = 'github'\nrepo = 'o/..'":        "mine.toml:3: [projects.p] needs a repo of the form OWNER/NAME",
		"api = 'https://u:SECRET@forge.test'":    "no user, password or query",
		"remote = 'https://SECRET@forge.test/r'": "no user or password",
		"token_env = 'ghp_SECRET'":               "not the secret itself",
		"intake_label = 'agent'":                 "needs a repo and a checkout",
		"woodpecker_server = 'https://ci.test'":  "needs woodpecker_repo_id",
	} {
		_, err := loadFile(t, "[projects.p]\n"+keys)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("%q: got %s, want %q and no secret", keys, got, want)
		}
	}
}
