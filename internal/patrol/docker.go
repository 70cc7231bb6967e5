package patrol

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/midwatch/midwatch/internal/base/text"

	"github.com/midwatch/midwatch/internal/base/units"
)

// docker speaks to an Engine. It needs five calls, which do not earn the weight of Docker's own client.
type docker struct {
	address string // as the settings give it
	base    string
	client  *http.Client
}

var apiVersion = text.Pattern(`^1\.\d+$`)

// dialDocker agrees on the Engine's own version. It goes to that address alone:
// through no proxy, and after no redirect.
func dialDocker(ctx context.Context, address string) (docker, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	d := docker{address: address, client: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	switch scheme, rest, _ := strings.Cut(address, "://"); {
	case scheme == "unix" || strings.HasPrefix(address, "/"):
		d.base = "http://docker"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(address, "unix://"))
		}
	case scheme == "tcp":
		d.base = "http://" + strings.TrimSuffix(rest, "/")
	case scheme == "http" || scheme == "https":
		d.base = strings.TrimSuffix(address, "/")
	default:
		return d, fmt.Errorf("patrol.docker: %q is neither a socket's path nor a unix://, tcp:// or https:// address", address)
	}
	header, _, err := d.call(ctx, http.MethodGet, "/_ping")
	if err != nil {
		return d, err
	}
	version := header.Get("Api-Version")
	if !apiVersion().MatchString(version) {
		return d, fmt.Errorf("what answers at %s is not a Docker Engine: it names no API version", address)
	}
	d.base += "/v" + version
	return d, nil
}

func (d docker) call(ctx context.Context, method, path string) (http.Header, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, d.base+path, nil)
	if err != nil {
		return nil, nil, err
	}
	response, err := d.client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		err = e.Err
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot reach Docker at %s: %w", d.address, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(32*units.MiB)))
	if response.StatusCode/100 != 2 {
		var refusal struct{ Message string }
		_ = json.Unmarshal(body, &refusal) // A proxy's page has no message.
		why := cmp.Or(refusal.Message, "not in JSON, so a proxy may stand between")
		err = fmt.Errorf("the Docker Engine at %s answers %s: %s", d.address, response.Status, why)
	}
	return response.Header, body, err
}

func askDocker[T any](ctx context.Context, d docker, method, path string) (answer T, err error) {
	_, body, err := d.call(ctx, method, path)
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = fmt.Errorf("what answers at %s is not a Docker Engine: its reply is not the JSON of one", d.address)
	}
	return answer, err
}

// containers lists all the containers. Only the newest Engines put health in the list, but all can filter by it.
func (d docker) containers(ctx context.Context) (containers []container, err error) {
	type listed struct {
		ID            string `json:"Id"`
		Names         []string
		State, Status string
	}
	all, err := askDocker[[]listed](ctx, d, http.MethodGet, "/containers/json?all=true")
	if err != nil {
		return nil, err
	}
	unhealthy := url.QueryEscape(`{"health":["unhealthy"]}`)
	sick, err := askDocker[[]listed](ctx, d, http.MethodGet, "/containers/json?all=true&filters="+unhealthy)
	for _, c := range all {
		if c.State == running && slices.ContainsFunc(sick, func(s listed) bool { return s.ID == c.ID }) {
			c.State = "unhealthy"
		}
		for _, name := range c.Names {
			name = strings.TrimPrefix(name, "/")
			if !strings.Contains(name, "/") { // A name with a slash is a link's alias.
				containers = append(containers, container{id: c.ID, name: name, state: c.State, status: c.Status})
			}
		}
	}
	return containers, err
}

func (d docker) restart(ctx context.Context, id string) error {
	_, _, err := d.call(ctx, http.MethodPost, "/containers/"+url.PathEscape(id)+"/restart")
	return err
}

// pruneDocker removes only what can be built or pulled again: never a container or a volume.
func pruneDocker(ctx context.Context, address string) (freed units.Size, err error) {
	d, err := dialDocker(ctx, address)
	if err != nil {
		return 0, err
	}
	for _, path := range []string{"/images/prune", "/build/prune"} {
		pruned, pruneErr := askDocker[struct{ SpaceReclaimed int64 }](ctx, d, http.MethodPost, path)
		freed += units.Size(pruned.SpaceReclaimed)
		err = errors.Join(err, pruneErr)
	}
	return freed, err
}
