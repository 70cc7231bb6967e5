package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/units"
	"github.com/midwatch/midwatch/internal/fleet"
)

// This file goes by how much of each account's quota is used: which account a run goes to, and whether it starts at all.

const (
	// weeklyWarning is the percentage of a week's quota at which a person is told, unless they have set stop_at.
	weeklyWarning = 90
	quotaAlert    = "account_quota"

	// A figure older than freshFor may be far too low, since people use their accounts too. The run that measures it anew
	// goes alone for at most measuringTime.
	freshFor      = 15 * time.Minute
	measuringTime = 2 * time.Minute
)

// noteWindows gives an account the figures that one of its runs has reported. A run that began after a figure was seen knows
// better even if it reports less, since providers sometimes reset a window early.
func noteWindows(account *fleet.Account, run fleet.Run, reported fleet.Windows, now time.Time) {
	for _, w := range reported {
		if old := account.Windows.Get(w.Name); w.Outdates(old) || run.StartedAt.After(old.SeenAt) {
			w.SeenAt = now
			account.Windows = account.Windows.With(w)
			account.Unmetered = false
		}
	}
}

// stopWindow returns the window that has reached an account's stop_at. Of several, it is the last to reset.
func (c Capacity) stopWindow(account string) (last fleet.Window, reached bool) {
	stopAt := c.StopAt[account]
	if stopAt == 0 {
		return last, false
	}
	for _, w := range c.Accounts[account].Windows.Known(c.Now) {
		if w.UsedPercent >= stopAt && w.KnownUntil().After(last.KnownUntil()) {
			last, reached = w, true
		}
	}
	return last, reached
}

// Stopped says why an account's stop_at lets it start no run, if that is so.
func (c Capacity) Stopped(account string) string {
	w, reached := c.stopWindow(account)
	if !reached {
		return ""
	}
	return fmt.Sprintf("%s, and its stop_at is %g%%; it goes on in %s",
		describeUse(account, w), c.StopAt[account], units.About(w.KnownUntil().Sub(c.Now)))
}

func describeUse(account string, w fleet.Window) string {
	return fmt.Sprintf("%s has used %g%% of its %s window", DescribeRecord(account), w.UsedPercent, w.Name)
}

// AnyStopped reports whether any account has reached its stop_at.
func (c Capacity) AnyStopped() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.StopAt)), func(name string) bool { return c.Stopped(name) != "" })
}

// measuring reports whether an account with a stop_at waits for its first run to report. Otherwise a whole queue would start
// at once on last night's figures, whatever the day has used since.
func (c Capacity) measuring(account string) bool {
	a := c.Accounts[account]
	fresh := slices.ContainsFunc(a.Windows, func(w fleet.Window) bool { return c.Now.Sub(w.SeenAt) < freshFor })
	if c.StopAt[account] == 0 || a.Unmetered || fresh {
		return false
	}
	hadTime := slices.ContainsFunc(c.Live, func(seat fleet.Seat) bool {
		return seat.Account == account && c.Now.Sub(seat.StartedAt).Abs() >= measuringTime
	})
	return c.runsOn(account) > 0 && !hadTime
}

// Remeasure forgets the figures of an account that has reached its stop_at, since its provider may have reset a window early,
// and only a run can find that out. That run is a probe, so the others wait for its answer and then follow slowly.
func Remeasure(m Moment, a fleet.Account) (fleet.Change, error) {
	d := m.draft()
	d.refuse(MayGovern(m.Actor, "resume an account"))
	a.Windows = nil
	if a.Pause == nil {
		a.Pause = &fleet.Pause{Reason: "its quota is to be measured again", Began: m.Now, Wait: fleet.Wait{Since: m.Now}}
		a.Ramp = fleet.Ramp{Step: time.Minute}
	}
	probeNow(d, a)
	return d.done()
}

// accountHold says why none of the accounts that a task may go to can take a run.
func (c Capacity) accountHold(t fleet.Task) string {
	var holds []string
	for _, name := range t.NextAccounts() {
		hold := c.recordHold(name)
		if hold == "" {
			return ""
		}
		holds = append(holds, hold)
	}
	return strings.Join(holds, "; and ")
}

// onBestAccount gives a task that nothing holds to the account with the most room. Of equals it takes the one with the
// fewest runs, and then the first that its agent lists.
func (c Capacity) onBestAccount(t fleet.Task) fleet.Task {
	if len(t.NextAccounts()) < 2 {
		return t
	}
	open := slices.DeleteFunc(slices.Clone(t.NextAccounts()), func(name string) bool { return c.recordHold(name) != "" })
	return t.OnAccount(slices.MinFunc(open, func(a, b string) int {
		return cmp.Or(cmp.Compare(c.room(b), c.room(a)), cmp.Compare(c.runsOn(a), c.runsOn(b)))
	}))
}

// room is how many points an account's fullest window is below its stop_at, or below 100%. A window that is unknown counts
// as empty, since only a run can find out. An account that has no windows is paid by the token, and so comes last.
func (c Capacity) room(account string) float64 {
	a := c.Accounts[account]
	if a.Unmetered {
		return 0
	}
	var used float64
	for _, w := range a.Windows.Known(c.Now) {
		used = max(used, w.UsedPercent)
	}
	return cmp.Or(c.StopAt[account], 100) - used
}

func (c Capacity) runsOn(account string) (n int) {
	for _, seat := range c.Live {
		if seat.Account == account {
			n++
		}
	}
	return n
}

// QuotaAlerts returns the alerts that should be open: one for each account with no stop_at that has nearly used up a week.
func (c Capacity) QuotaAlerts() (alerts []fleet.Alert) {
	for _, name := range slices.Sorted(maps.Keys(c.Accounts)) {
		windows := c.Accounts[name].Windows.Known(c.Now)
		i := slices.IndexFunc(windows, func(w fleet.Window) bool { return w.Weekly() && w.UsedPercent >= weeklyWarning })
		if i < 0 || c.StopAt[name] > 0 {
			continue
		}
		w := windows[i]
		message := capitalize(describeUse(name, w))
		if !w.ResetsAt.IsZero() {
			message += ", which resets on " + w.ResetsAt.UTC().Format("Mon 2 Jan at 15:04 MST")
		}
		message += fmt.Sprintf(". To leave some for yourself, set stop_at in [accounts.%s].", name)
		alerts = append(alerts, fleet.Alert{
			Key: quotaAlert + ":" + name, Type: quotaAlert, Priority: fleet.P2, Message: message, Until: w.KnownUntil(),
		})
	}
	return alerts
}

// MatchQuotaAlerts opens and closes alerts to match QuotaAlerts. The change is empty when they match already.
func (c Capacity) MatchQuotaAlerts(m Moment, open []fleet.Alert) fleet.Change {
	d, wanted := m.draft(), c.QuotaAlerts()
	var staying []fleet.Alert
	for _, a := range open {
		isWanted := slices.ContainsFunc(wanted, func(w fleet.Alert) bool { return w.Key == a.Key })
		if a.Type == quotaAlert && (!isWanted || a.Lapsed(m.Now)) {
			d.change.Clear = append(d.change.Clear, a.Key)
		} else {
			staying = append(staying, a)
		}
	}
	for _, a := range wanted {
		matchAlert(d, a, staying)
	}
	return d.change
}
