package adapter

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
)

// claudeCodes classes the values of three fields: a result's terminal_reason and api_error, and the
// error of the message before it. Values that say less than the HTTP status does are left out.
var claudeCodes = map[string]fleet.Fault{
	"max_turns":        overBudget,
	"budget_exhausted": overBudget,
	"prompt_too_long":  overflowed,
	"blocking_limit":   overflowed,
	"image_error":      overflowed,

	"usage_limit_reached": quota,
	"no_credential":       auth,
	"connection_failed":   offline,
	"request_too_large":   overflowed,
	"max_output_tokens":   ordinary,

	"authentication_failed": auth,
	"billing_error":         auth,
	"model_not_found":       noModel,
}

var claudeWording = wording{
	{forgotten, []string{"no conversation found"}},
	{auth, []string{
		"not logged in", "please run /login", "invalid api key", "oauth token has expired",
		"failed to authenticate", "spend limit · raise it", "has disabled claude subscription",
	}},
	{noModel, []string{"issue with the selected model"}},
	{overflowed, []string{"request too large"}},
	{throttled, []string{"temporarily limiting requests", "request rejected (429)", "rate limit reached"}},
	{quota, []string{"limit reached", "you've hit your", "out of extra usage"}},
	{overloaded, []string{"529 overloaded", "experiencing high load"}},
	{offline, []string{"api error: connection", "unable to connect to api", "can't reach the api server"}},
	{outage, []string{"api error: 5", "request timed out"}},
}

type claudeLimit struct {
	Status  string `json:"status"`
	Overage string `json:"overageStatus"`
	claudeWindows
}

type claudeRetry struct {
	Error       string  `json:"error"`
	ErrorStatus int     `json:"error_status"`
	Attempt     int     `json:"attempt"`
	MaxRetries  int     `json:"max_retries"`
	DelayMillis float64 `json:"retry_delay_ms"`
	UsageLimit  struct {
		ResetsAt int64 `json:"resets_at"`
	} `json:"usage_limit"`
}

// retry returns the item for a retried API call. One call with no HTTP status may only have stalled, and gives a notice.
func (r *claudeRetry) retry() fleet.Item {
	words := fmt.Sprintf("the API call failed (%s), attempt %d of %d", r.Error, r.Attempt, r.MaxRetries)
	if delay := time.Duration(r.DelayMillis) * time.Millisecond; delay > time.Minute {
		words += "; it will try again in " + delay.Round(time.Second).String()
	}
	switch {
	case r.UsageLimit.ResetsAt > 0:
		return notice(words, quotaUntil(r.UsageLimit.ResetsAt))
	case r.ErrorStatus == 0 && r.Attempt > 1:
		return notice(words, cmp.Or(claudeCodes[r.Error], offline))
	}
	return notice(words, statusFault(r.ErrorStatus))
}

func quotaUntil(epoch int64) fleet.Fault {
	f := quota
	if epoch > 0 {
		f.ResetsAt = time.Unix(epoch, 0).UTC()
	}
	return f
}

type claudeResult struct {
	IsError        bool     `json:"is_error"`
	Result         string   `json:"result"`
	Errors         []string `json:"errors"`
	Turns          *int     `json:"num_turns"`
	StopReason     string   `json:"stop_reason"` // of the model's last response
	TerminalReason string   `json:"terminal_reason"`
	APIError       string   `json:"api_error"`
	APIStatus      int      `json:"api_error_status"`
	APIErrorParams struct {
		Limit claudeLimit `json:"rate_limit_info"`
	} `json:"api_error_params"`
}

// verdict returns the item for a result. It goes by is_error, since a failure of the API has the subtype "success".
func (d *claudeDecoder) verdict(e *claudeEvent) fleet.Item {
	words := cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Subtype)
	failed := e.IsError || strings.HasPrefix(e.Subtype, "error")
	switch {
	case failed && strings.HasPrefix(e.TerminalReason, "aborted"): // The CLI's own text for this is a line of debugging output.
		return failedResult("Claude Code was interrupted", fleet.Fault{})
	case failed:
		return failedResult(words, d.fault(&e.claudeResult, words))
	case e.TerminalReason != "" && e.TerminalReason != "completed" && e.StopReason != "end_turn":
		return failedResult("Claude Code stopped before the model had finished ("+e.TerminalReason+")", fleet.Fault{})
	case e.Turns != nil && *e.Turns == 0 && !d.answered:
		return failedResult("Claude Code never called the model: "+words, fleet.Fault{})
	}
	return fleet.Item{Kind: fleet.ItemResult, Text: e.Result}
}

func (d *claudeDecoder) fault(r *claudeResult, words string) fleet.Fault {
	f := claudeWording.refusal(words, r.APIStatus)
	if coded := cmp.Or(claudeCodes[r.TerminalReason], claudeCodes[r.APIError], claudeCodes[d.lastError]); coded != (fleet.Fault{}) {
		f = settle(coded, claudeWording.classify(words))
	}
	switch {
	case r.StopReason == "refusal":
		return spoiled
	case f == quota:
		return quotaUntil(d.resetsAt)
	case f != fleet.Fault{}:
		return f
	case d.lastError == "rate_limit":
		return throttled
	case d.lastError == "invalid_request":
		return badRequest
	case r.TerminalReason == "api_error": // The call has failed with no HTTP status.
		return offline
	}
	return f
}
