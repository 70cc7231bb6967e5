package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/text"
)

func (a *app) printTick(t service.Tick) {
	var recovered, alerted, escalated []string
	for _, r := range t.Recovered {
		recovered = append(recovered, fmt.Sprintf("%s is %s: %s", r.Task, r.Action, r.Reason))
	}
	for _, e := range t.Escalations {
		escalated = append(escalated, e.Reason)
	}
	for _, alert := range t.Alerts {
		if !slices.Contains(escalated, alert.Message) {
			alerted = append(alerted, alert.Message)
		}
	}
	const most = 30
	healthy := text.List(t.Healthy[:min(len(t.Healthy), most)])
	if more := len(t.Healthy) - most; more > 0 {
		healthy += fmt.Sprintf(" and %d more", more)
	}
	lines := func(all []string) string { return cmp.Or(strings.Join(all, "\n"), "none") }
	a.out.fields("recovered", lines(recovered), "alerted", lines(alerted), "escalated", lines(escalated),
		"standing", strings.Join(t.Standing, "\n"), "healthy", cmp.Or(healthy, "none"))
}
