package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/midwatch/midwatch/internal/units"
)

// Value is a typed field that can be set from text.
type Value interface {
	// Kind names the type, as help texts show it.
	Kind() string
	// Get returns a string, a number, a bool or a []string.
	Get() any
	set(Input) error
}

// Input is a value as a user wrote it: one word, or a list of them.
type Input struct {
	Words []string
	List  bool
	// Bare is true for a number or a boolean in a file, which is no text.
	Bare bool
}

func (in Input) one() (string, error) {
	if in.List {
		return "", errors.New("it takes one value, not a list")
	}
	return in.Words[0], nil
}

func parse[T any](into *T, in Input, read func(string) (T, error)) error {
	s, err := in.one()
	if err != nil {
		return err
	}
	v, err := read(s)
	if err == nil {
		*into = v
	}
	return err
}

// Text binds a field that takes text.
func Text(p *string) Value { return word{p} }

// Scalar is Text that may also be written as a number or a boolean.
func Scalar(p *string) Value { return scalar{word{p}} }

// List binds a field that takes a list of text.
func List(p *[]string) Value { return list{p} }

// Switch binds a field that takes true or false.
func Switch(p *bool) Value { return boolean{p} }

// Duration binds a field that takes a duration.
func Duration(p *time.Duration) Value { return duration{p} }

type scalar struct{ word }

func (v scalar) set(in Input) error { return v.word.set(Input{Words: in.Words, List: in.List}) }

type word struct{ p *string }

func (word) Kind() string { return "string" }
func (v word) Get() any   { return *v.p }
func (v word) set(in Input) error {
	if in.Bare && !in.List {
		return fmt.Errorf("%s is not text; put it in quotes", in.Words[0])
	}
	return parse(v.p, in, func(s string) (string, error) { return s, nil })
}

// KindList is the Kind of a value that a flag sets by being repeated.
const KindList = "list"

// list takes a lone word for a list of one, and an empty one for none.
type list struct{ p *[]string }

func (list) Kind() string { return KindList }
func (v list) Get() any   { return append([]string{}, *v.p...) }
func (v list) set(in Input) error {
	if in.Bare {
		return errors.New(`it takes a list of text in quotes, such as ["one", "two"]`)
	}
	*v.p = nil
	for _, w := range in.Words {
		if strings.TrimSpace(w) != "" {
			*v.p = append(*v.p, w)
		}
	}
	return nil
}

// argv is a list that no shell splits, and in which an empty item counts.
type argv struct{ list }

func (v argv) set(in Input) error {
	if in.Bare || !in.List && strings.Contains(in.Words[0], " ") {
		return errors.New(`it takes a list with one word in each item, such as ["claude", "--flag"]`)
	}
	*v.p = in.Words
	if !in.List && in.Words[0] == "" {
		*v.p = nil
	}
	return nil
}

type count struct{ p *int }

func (count) Kind() string { return "int" }
func (v count) Get() any   { return *v.p }
func (v count) set(in Input) error {
	return parse(v.p, in, func(s string) (int, error) {
		n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 50)
		if err != nil {
			return 0, fmt.Errorf("%q is not a whole number from 0 up", s)
		}
		return int(n), nil
	})
}

type number struct{ p *float64 }

func (number) Kind() string { return "number" }
func (v number) Get() any   { return *v.p }
func (v number) set(in Input) error {
	return parse(v.p, in, func(s string) (float64, error) {
		n, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(s), "$"), 64)
		if inRange := n >= 0 && n < 1e9; err != nil || !inRange {
			return 0, fmt.Errorf("%q is not a number from 0 up, such as 2.5", s)
		}
		return n, nil
	})
}

type boolean struct{ p *bool }

func (boolean) Kind() string { return "bool" }
func (v boolean) Get() any   { return *v.p }
func (v boolean) set(in Input) error {
	return parse(v.p, in, func(s string) (bool, error) {
		b, err := strconv.ParseBool(strings.TrimSpace(s))
		if err != nil {
			return false, fmt.Errorf("%q is neither true nor false", s)
		}
		return b, nil
	})
}

// unless is a boolean whose field holds its opposite, so that it is true by default.
type unless struct{ boolean }

func (v unless) Get() any { return !*v.p }
func (v unless) set(in Input) error {
	err := v.boolean.set(in)
	*v.p = !*v.p
	return err
}

type duration struct{ p *time.Duration }

func (duration) Kind() string         { return "duration" }
func (v duration) Get() any           { return units.Duration(*v.p) }
func (v duration) set(in Input) error { return parse(v.p, in, units.ParseDuration) }

type size struct{ p *units.Size }

func (size) Kind() string         { return "size" }
func (v size) Get() any           { return v.p.String() }
func (v size) set(in Input) error { return parse(v.p, in, units.ParseSize) }
