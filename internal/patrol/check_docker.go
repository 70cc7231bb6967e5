package patrol

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/fleet"
)

func init() { register(check{name: "docker", guides: []string{"ci"}, collect: collectContainers}) }

const running = "running"

type containerFacts []container

type container struct {
	id, name string
	state    string // Docker's, or "unhealthy"
	status   string // in prose
}

func collectContainers(ctx context.Context, s *scene) (facts, error) {
	if s.limits.Docker == "" {
		return nil, nil
	}
	d, err := dialDocker(ctx, s.limits.Docker)
	if err != nil {
		return nil, err
	}
	all, err := d.containers(ctx)
	if err != nil {
		return nil, err
	}
	return containerFacts(all), nil
}

func (all containerFacts) summary() string {
	var states []string
	for _, c := range all {
		states = append(states, c.name+" "+c.state)
	}
	return strings.TrimSuffix(text.Count(len(all), "container")+": "+text.List(states), ": ")
}

func (all containerFacts) assess(_ time.Time, l config.Patrol) (found []finding) {
	const unblocks = "Whatever that container serves."
	for _, glob := range l.Containers {
		watched := slices.DeleteFunc(slices.Clone(all), func(c container) bool {
			matches, _ := path.Match(glob, c.name) // The settings have checked the glob.
			return !matches
		})
		if len(watched) == 0 {
			found = append(found, finding{subject: glob, priority: fleet.P2, message: "there is no container " + glob, unblocks: unblocks})
		}
		for _, c := range watched {
			if c.state == running {
				continue
			}
			message := fmt.Sprintf("the container %s is %s (%s)", c.name, c.state, c.status)
			f := finding{subject: c.name, priority: fleet.P2, message: message, unblocks: unblocks}
			if c.state != "paused" && c.state != "removing" { // Somebody has chosen those two states.
				f.remedy = &remedy{
					what: "restart it", listed: config.RestartContainers, minGap: l.ContainerRest, unconfirmed: true, apply: c.restart,
				}
			}
			found = append(found, f)
		}
	}
	return found
}

func (c container) restart(ctx context.Context, s *scene) (string, bool, error) {
	d, err := dialDocker(ctx, s.limits.Docker)
	if err == nil {
		err = d.restart(ctx, c.id)
	}
	if err != nil {
		return "", false, err
	}
	return "restarted it", true, nil
}
