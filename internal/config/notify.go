package config

import "fmt"

// Notify is the sections under [notify].
type Notify struct{}

func (n *Notify) names() []string { return nil }

func (n *Notify) section(name string) ([]Setting, error) {
	return nil, fmt.Errorf("unknown section [notify.%s]", name)
}

func (c *Config) checkNotify() error { return nil }
