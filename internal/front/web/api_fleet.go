package web

import (
	"cmp"
	"strconv"
	"time"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/request"
	"github.com/midwatch/midwatch/internal/state"
	"github.com/midwatch/midwatch/internal/view"
)

func fleetRoutes() []route {
	return []route{
		get("/status", "getStatus", "The fleet at a glance", func(c call, _ none) (view.Status, error) { return c.view.Status(c.ctx) }),
		get("/overview", "getOverview", "What needs a person, what runs with its memory, and the queue in its turn",
			func(c call, _ none) (view.Overview, error) { return c.view.Overview(c.ctx) }),
		get("/summary", "getSummary", "The morning report", func(c call, in period) (view.Summary, error) {
			_ = state.NoteMerged(c.ctx, c.service.State)
			return c.view.Summary(c.ctx, in.length())
		}),
		get("/timeline", "getTimeline", "A lane for each task that was worked on, with pauses, memory and cost", getTimeline),
		get("/figures", "getFigures", "The numbers of the morning report, without its lists",
			func(c call, in period) (view.Figures, error) { return c.view.Figures(c.ctx, in.length()) }),
		get("/choices", "getChoices", "The folders, agents, formulas and settings that a new task could have",
			func(c call, in place) (view.Choices, error) { return c.view.Choices(c.ctx, c.dir(in.Repo)) }),
		get("/patrol", "getPatrol", "The result of the last patrol",
			func(c call, _ none) (view.Patrol, error) { return c.view.LastPatrol() }),
		get("/events", "listEvents", "Every change with its reason, oldest first", listEvents),
		stream("/events/stream", "streamEvents", "Events as they happen; Last-Event-ID resumes", streamEvents),

		post("/pause", "pauseFleet", "Freeze every task", func(c call, in request.Pause) (view.Status, error) {
			return c.status(c.service.PauseFleet(c.ctx, c.pause(in)))
		}),
		post("/resume", "resumeFleet", "Let the fleet go on", func(c call, _ none) (view.Status, error) {
			return c.status(c.service.PauseFleet(c.ctx, c.resume()))
		}),
		post("/accounts/{account}/pause", "pauseAccount", "Start no more runs on an account",
			func(c call, in request.Pause) (view.Status, error) {
				return c.status(c.service.PauseAccount(c.ctx, c.http.PathValue("account"), c.pause(in)))
			}),
		post("/accounts/{account}/resume", "resumeAccount", "End your pause of an account, or probe a refused one now",
			func(c call, _ none) (view.Status, error) {
				return c.status(c.service.PauseAccount(c.ctx, c.http.PathValue("account"), c.resume()))
			}),
		get("/hosts", "listHosts", "The hosts that share the store", func(c call, _ none) (hostList, error) { return c.hosts(nil) }),
		post("/hosts/{host}/drain", "drainHost", "Have a host take no more tasks", func(c call, _ none) (hostList, error) {
			return c.hosts(c.service.DrainHost(c.ctx, c.http.PathValue("host"), true, c.requestID()))
		}),
		post("/hosts/{host}/resume", "resumeHost", "Let a drained host take tasks again", func(c call, _ none) (hostList, error) {
			return c.hosts(c.service.DrainHost(c.ctx, c.http.PathValue("host"), false, c.requestID()))
		}),
		post("/tick", "tick", "One tick of the watchdog",
			func(c call, _ none) (view.Tick, error) { return c.service.Tick(c.ctx, c.requestID()) }),
	}
}

func (c call) pause(in request.Pause) request.Pause {
	in.RequestID = c.requestID()
	return in
}

func (c call) resume() request.Pause { return c.pause(request.Pause{Resume: true}) }

// status answers an operation on the fleet, unless the operation has failed.
func (c call) status(err error) (view.Status, error) {
	if err != nil {
		return view.Status{}, err
	}
	return c.view.Status(c.ctx)
}

type hostList struct {
	Items []view.Host `json:"items"`
}

// hosts answers an operation on a host with the list of hosts, unless the operation has failed.
func (c call) hosts(err error) (list hostList, _ error) {
	if err == nil {
		list.Items, err = c.view.Hosts(c.ctx)
	}
	return list, err
}

type place struct {
	Repo string `json:"repo,omitempty" doc:"a folder on the server; by default, where the server was started"`
}

type period struct {
	Since request.Duration `json:"since,omitempty" doc:"how far back; 12h by default"`
}

func (p period) length() time.Duration { return cmp.Or(time.Duration(p.Since), 12*time.Hour) }

type timelineQuery struct {
	period
	paging
}

type timelinePage struct {
	view.Timeline
	Next *string `json:"next" doc:"the cursor of the next lanes, or null if these are the last"`
}

func getTimeline(c call, in timelineQuery) (timelinePage, error) {
	t, err := c.view.Timeline(c.ctx, in.length(), fleet.TaskID(in.Cursor), in.size()+1)
	lanes := pageOf(in.paging, t.Lanes, func(l view.Lane) string { return l.Task.String() })
	t.Lanes = lanes.Items
	return timelinePage{t, lanes.Next}, err
}

type eventQuery struct {
	Task fleet.TaskID `json:"task,omitempty" doc:"only this task's"`
	paging
}

func eventID(e view.Event) string { return strconv.FormatInt(e.ID, 10) }

func listEvents(c call, in eventQuery) (page[view.Event], error) {
	events, err := c.view.EventPage(c.ctx, in.Task, in.Cursor, in.size()+1)
	return pageOf(in.paging, events, eventID), err
}

type eventStreamQuery struct {
	Task  fleet.TaskID `json:"task,omitempty" doc:"only this task's"`
	After string       `json:"after,omitempty" doc:"begin after this id, and not with the next new event; Last-Event-ID overrules it"`
}

func streamEvents(c call, in eventStreamQuery) (feed[view.Event], error) {
	last, err := c.view.LastEventID(c.ctx)
	if from := cmp.Or(c.http.Header.Get("Last-Event-ID"), in.After); from != "" && err == nil {
		newest := last
		if last, err = strconv.ParseInt(from, 10, 64); err != nil || last < 0 || last > newest {
			err = fleet.Invalid.Errorf("there is no event %.40q to go on from; the newest is %d", from, newest)
		}
	}
	return feed[view.Event]{strconv.FormatInt(last, 10), func(send func(string, view.Event) error) (err error) {
		last, err = c.view.Events(c.ctx, in.Task, last, func(e view.Event) error { return send(eventID(e), e) })
		return err
	}}, err
}
