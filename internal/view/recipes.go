package view

import (
	"context"
	"strings"

	"github.com/midwatch/midwatch/internal/base/proc"
	"github.com/midwatch/midwatch/internal/config"
	"github.com/midwatch/midwatch/internal/edge/worktree"
	"github.com/midwatch/midwatch/internal/state"
)

// Recipe is a formula or a role.
type Recipe struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Text        string `json:"text"`
}

// Formulas returns the formulas that can be started in dir.
func Formulas(ctx context.Context, env proc.Env, dir string) ([]Recipe, error) {
	checkout, err := worktree.Find(ctx, env, dir)
	formulas := state.Formulas(env, checkout.Root)
	return Each(formulas.Names(), func(name string) Recipe {
		source, _, _ := formulas.Source(name) // Load says what is wrong.
		f, err := formulas.Load(name)
		if err != nil {
			return Recipe{name, err.Error(), string(source)}
		}
		return Recipe{name, f.Description, string(source)}
	}), err
}

// Roles returns the bundled roles, with any prompt that the settings in dir give them instead.
func Roles(ctx context.Context, env proc.Env, dir string) ([]Recipe, error) {
	checkout, err := worktree.Find(ctx, env, dir)
	if err != nil {
		return nil, err
	}
	c, err := state.LoadConfig(env, checkout.Root)
	if err != nil {
		return nil, err
	}
	return Each(config.Roles(), func(name string) Recipe {
		prompt := c.RolePrompt(name)
		first, _, _ := strings.Cut(prompt, "\n")
		return Recipe{name, first, prompt}
	}), nil
}
