package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/home"
	"github.com/midwatch/midwatch/internal/service"
	"github.com/midwatch/midwatch/internal/view"
)

const apiRoot = "/api/v1"

// route is one operation. The OpenAPI document is made from the same record as the handler.
type route struct {
	method, path  string
	name, summary string
	scope         home.Scope // that may call the route, beside the full scope
	in, out       reflect.Type
	streams       bool
	serve         func(call, http.ResponseWriter) error
}

func routes() []route {
	return slices.Concat(
		fleetRoutes(), taskRoutes(), listRoutes(), selectionRoutes(), reviewRoutes(),
		decisionRoutes(), workerRoutes(), pipelineRoutes(), knowledgeRoutes(),
	)
}

// call is a request that has been let in.
type call struct {
	ctx     context.Context
	http    *http.Request
	service *service.Service // for the actor that the token stands for
	view    view.Reader
	server  *Server
}

func (c call) requestID() string { return c.http.Header.Get("Idempotency-Key") }

// none is the input of an operation that takes none.
type none struct{}

// newRoute describes a route that a token for reading may call. The caller adds the handler.
func newRoute[In, Out any](method, path, name, summary string) route {
	return route{
		method: method, path: path, name: name, summary: summary, scope: home.Read,
		in: reflect.TypeFor[In](), out: reflect.TypeFor[Out](),
	}
}

// get makes a route that reads. Its input comes from the query.
func get[In, Out any](path, name, summary string, do func(call, In) (Out, error)) route {
	r := newRoute[In, Out](http.MethodGet, path, name, summary)
	r.serve = func(c call, w http.ResponseWriter) error {
		in, err := readQuery[In](c.http)
		if err != nil {
			return err
		}
		out, err := do(c, in)
		if err != nil {
			return err
		}
		if document, long := any(&out).(view.Document); long {
			replyInPieces(c, w, document)
		} else {
			reply(w, http.StatusOK, out)
		}
		return nil
	}
	return r
}

// post makes a route that changes something. Its input is the body.
func post[In, Out any](path, name, summary string, do func(call, In) (Out, error)) route {
	r := newRoute[In, Out](http.MethodPost, path, name, summary)
	r.scope = home.Full
	r.serve = func(c call, w http.ResponseWriter) error {
		in, err := readBody[In](w, c.http)
		if err != nil {
			return err
		}
		c.ctx = context.WithoutCancel(c.ctx) // A client that hangs up must not leave the change half done.
		if err := c.service.State.CheckVersion(c.ctx); err != nil {
			return err
		}
		out, err := do(c, in)
		if err != nil {
			return err
		}
		// The change stands even if no daemon starts, and the status then shows that none acts on it.
		if err := c.service.State.ReviveDaemon(c.ctx); err != nil {
			c.server.options.Log.Error("cannot start the daemon", "error", err)
		}
		reply(w, http.StatusOK, out)
		return nil
	}
	return r
}

// ofTask hands an operation the id in its path.
func ofTask[In, Out any](do func(call, fleet.TaskID, In) (Out, error)) func(call, In) (Out, error) {
	return func(c call, in In) (out Out, err error) {
		id, err := fleet.ParseTaskID(c.http.PathValue("task"))
		if err != nil {
			return out, err
		}
		return do(c, id, in)
	}
}

func (s *Server) api() http.Handler {
	mux := http.NewServeMux()
	methods := map[string][]string{}
	for _, r := range routes() {
		methods[r.path] = append(methods[r.path], r.method)
		mux.Handle(r.method+" "+apiRoot+r.path, s.permit(r.scope, s.serve(r)))
	}
	for path, allowed := range methods {
		mux.Handle(apiRoot+path, s.permit(home.Read, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			refuse(w, http.StatusMethodNotAllowed, "that route takes "+strings.Join(allowed, " or "), "")
		})))
	}
	document := sync.OnceValue(describe)
	mux.Handle("GET "+apiRoot+"/openapi.json", s.permit(home.Read, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, document())
	})))
	mux.Handle("/", s.permit(home.Read, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "there is no such route", apiRoot+"/openapi.json lists them")
	})))
	return mux
}

// serve answers a route, as the person whom the request's token stands for.
func (s *Server) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, incoming *http.Request) {
		actor := fleet.Actor{Kind: fleet.ByPerson, Name: strings.TrimSpace(s.service.State.Actor.Name + " (API)")}
		if s.scopeOf(incoming) == home.Worker {
			actor.Name = "a worker (API)"
		}
		acting := service.New(s.service.State.As(actor))
		if err := r.serve(call{incoming.Context(), incoming, acting, acting.View, s}, w); err != nil {
			fail(w, err)
		}
	}
}

func reply[T any](w http.ResponseWriter, status int, v T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // The client has gone.
}

// replyInPieces breaks the connection if it fails, since the status has gone out, and a client must not take a part for the whole.
func replyInPieces(c call, w http.ResponseWriter, d view.Document) {
	w.Header().Set("Content-Type", "application/json")
	if err := (view.JSONStyle{EscapeHTML: true}).Write(c.ctx, w, d); err != nil {
		if c.ctx.Err() == nil {
			c.server.options.Log.Error("cannot finish a reply", "path", c.http.URL.Path, "error", err)
		}
		panic(http.ErrAbortHandler)
	}
}

// problem is the body of every reply that is no success.
type problem struct {
	Error fault `json:"error"`
}

type fault struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

func refuse(w http.ResponseWriter, status int, message, remedy string) {
	kind := map[int]string{
		http.StatusUnauthorized: "unauthorized", http.StatusForbidden: "forbidden", http.StatusNotFound: string(fleet.NotFound),
		http.StatusConflict: string(fleet.Conflict), http.StatusInternalServerError: string(fleet.Failure),
	}[status]
	reply(w, status, problem{fault{cmp.Or(kind, string(fleet.Invalid)), text.Clean(message), text.Clean(remedy)}})
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	kind, remedy := fleet.Explain(err)
	switch {
	case errors.Is(err, errTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, errWorkerEvicts), errors.Is(err, errWorkerTakes):
		status = http.StatusForbidden
	case kind == fleet.Invalid:
		status = http.StatusBadRequest
	case kind == fleet.NotFound:
		status = http.StatusNotFound
	case kind == fleet.Conflict:
		status = http.StatusConflict
	}
	refuse(w, status, err.Error(), remedy)
}
