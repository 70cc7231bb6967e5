package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// Pools returns the pools, by name.
func (c *Config) Pools() []fleet.Pool {
	var pools []fleet.Pool
	for _, name := range slices.Sorted(maps.Keys(c.pools)) {
		pools = append(pools, *c.pools[name])
	}
	return pools
}

// Pool returns one pool. A misspelt name must not quietly become a pool of its own.
func (c *Config) Pool(name string) (fleet.Pool, error) {
	if pool, ok := c.pools[name]; ok {
		return *pool, nil
	}
	hint := text.HintOrChoices(name, slices.Sorted(maps.Keys(c.pools)))
	return fleet.Pool{}, fleet.Invalid.Errorf("unknown pool %q%s", name, hint).
		Try("a [pools.NAME] section in your own settings file adds one")
}

func (c *Config) checkPools() error {
	for _, pool := range c.Pools() {
		for _, command := range pool.Commands {
			if command != filepath.Base(command) || !filepath.IsLocal(command) || command == "." || command == "midwatch" {
				from := c.Source(sectionPools + "." + pool.Name + ".commands")
				return from.Blame(fmt.Errorf("%q is not the bare name of a program to queue", command))
			}
		}
	}
	return nil
}

func poolSettings(p *fleet.Pool) []Setting {
	return []Setting{
		{"size", "how many may hold it at once", count{&p.Size}},
		{"commands", "programs whose calls inside any run queue for it", list{&p.Commands}},
	}
}
