package view

import (
	"slices"
	"testing"
	"time"
)

func TestAPausedAccountIsOneNoticeWithARemedyThatWorks(t *testing.T) {
	later, earlier := new(time.Now().Add(time.Hour)), new(time.Now().Add(-time.Hour))
	badLogin := []Alert{{ID: "7", Key: "auth:claude", Priority: "P1", Message: "Log in."}}
	for name, c := range map[string]struct {
		account Account
		alerts  []Alert
		want    []Remedy
	}{
		"a limit":                  {Account{PausedUntil: later, HasTasks: true}, nil, []Remedy{ProbeAccount}},
		"a limit, being probed":    {Account{PausedUntil: earlier, HasTasks: true}, nil, []Remedy{""}},
		"a limit, with no task":    {Account{PausedUntil: later}, nil, nil},
		"a bad login":              {Account{PausedUntil: later, HasTasks: true}, badLogin, []Remedy{ProbeAccount}},
		"a bad login with no task": {Account{PausedUntil: later}, badLogin, []Remedy{Acknowledge}},
		"a person's pause":         {Account{PausedBy: "ada"}, nil, []Remedy{ResumeAccount}},
	} {
		c.account.Name = "claude"
		notices := accountsAndAlerts([]Account{c.account}, c.alerts)
		if got := Each(notices, func(n Notice) Remedy { return n.Remedy }); !slices.Equal(got, c.want) {
			t.Errorf("%s has the remedies %q, want %q", name, got, c.want)
		} else if c.alerts != nil && notices[0].Message != "Log in." {
			t.Errorf("%s is told as %q", name, notices[0].Message)
		}
	}
}
