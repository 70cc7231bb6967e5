package fleet

import (
	"testing"
	"time"
)

func TestSpellingsOfOneRemoteHaveOneKey(t *testing.T) {
	for address, want := range map[string]string{
		"https://GitHub.com/acme/shop.git":   "github.com/acme/shop",
		"https://github.com/acme/shop/":      "github.com/acme/shop",
		"git@github.com:acme/shop.git":       "github.com/acme/shop",
		"ssh://git@github.com/acme/shop.git": "github.com/acme/shop",
		"build:/srv/git/shop.git":            "build/srv/git/shop",
		"/srv/git/shop.git":                  "/srv/git/shop.git",
		"file:///srv/git/shop.git/":          "/srv/git/shop.git",
		"":                                   "",
	} {
		if got := RemoteKey(address); got != want {
			t.Errorf("RemoteKey(%q) = %q, want %q", address, got, want)
		}
	}
}

func TestRunsOutlastAnOutageAndEndBeforeTheirLease(t *testing.T) {
	for _, lease := range []time.Duration{time.Second, time.Minute, 5 * time.Minute, 24 * time.Hour} {
		n := Tenure(lease)
		// The worst outage begins just before a renewal. It ends just after a try has begun, which takes two intervals to fail.
		if worst := n.Interval() + lease + 3*n.Interval(); worst > n.Hold() {
			t.Errorf("an outage of %s may cost %s, and runs stop after %s", lease, worst, n.Hold())
		}
		if margin := n.Expiry() - n.Hold() - n.Grace(); margin < lease/7 {
			t.Errorf("with a lease of %s, others take over %s after its runs are killed", lease, margin)
		}
	}
}
