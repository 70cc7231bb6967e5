package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// metricsType names Prometheus's text format, which every scraper accepts.
const metricsType = "text/plain; version=0.0.4; charset=utf-8; escaping=underscores"

// readings are the metrics of one scrape.
type readings []reading

type reading struct {
	name, help string
	labels     labels
	value      float64
}

// labels maps a label's name to its value.
type labels map[string]string

// add takes a metric for a counter if its name ends in _total, and otherwise for a gauge. The help is one
// line, with no backslash.
func (all *readings) add(name, help string, value float64, l labels) {
	*all = append(*all, reading{name: "midwatch_" + name, help: help, labels: l, value: value})
}

// String returns the text of a scrape, in which the readings of a metric stand together under one heading.
func (all readings) String() string {
	sorted := slices.SortedFunc(slices.Values(all), func(a, b reading) int {
		return cmp.Or(strings.Compare(a.name, b.name), strings.Compare(a.labels.String(), b.labels.String()))
	})
	var out strings.Builder
	for i, r := range sorted {
		if i == 0 || r.name != sorted[i-1].name {
			fmt.Fprintf(&out, "# HELP %s %s\n# TYPE %s %s\n", r.name, r.help, r.name, r.kind())
		}
		fmt.Fprintf(&out, "%s%s %s\n", r.name, r.labels, strconv.FormatFloat(r.value, 'g', -1, 64))
	}
	return out.String()
}

func (r reading) kind() string {
	if strings.HasSuffix(r.name, "_total") {
		return "counter"
	}
	return "gauge"
}

// The format knows these three escapes and no other, so %q would not do.
var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (l labels) String() string {
	if len(l) == 0 {
		return ""
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(l)) {
		pairs = append(pairs, name+`="`+labelEscaper.Replace(strings.ToValidUTF8(l[name], "\uFFFD"))+`"`)
	}
	return "{" + strings.Join(pairs, ",") + "}"
}
