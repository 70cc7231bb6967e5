package fleet

import (
	"fmt"
	"strings"
)

// ForgeKind says which API a forge speaks.
type ForgeKind string

// The kinds of forge. Forgejo speaks Gitea's API.
const (
	GitHub  ForgeKind = "github"
	Gitea   ForgeKind = "gitea"
	Forgejo ForgeKind = "forgejo"
)

// GitHubAPI is the API of github.com.
const GitHubAPI = "https://api.github.com"

// Forge is a repository on a forge. It names its token and never holds it.
type Forge struct {
	Kind     ForgeKind `json:"kind"`
	API      string    `json:"api"`  // the API's root, with no slash at its end
	Repo     string    `json:"repo"` // OWNER/NAME
	TokenEnv string    `json:"token_env,omitempty"`
}

// Web is the address of the repository's own page.
func (f Forge) Web() string {
	root := strings.TrimSuffix(strings.TrimSuffix(f.API, "/api/v1"), "/api/v3")
	if f.API == GitHubAPI {
		root = "https://github.com"
	}
	return root + "/" + f.Repo
}

// IssueURL is the address of an issue's page.
func (f Forge) IssueURL(number int) string { return fmt.Sprintf("%s/issues/%d", f.Web(), number) }
