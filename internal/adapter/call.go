package adapter

import (
	"cmp"
	"encoding/json"
	"hash/fnv"

	"github.com/midwatch/midwatch/internal/fleet"
	"github.com/midwatch/midwatch/internal/text"
)

// opened returns the opening of a call whose input is a JSON object.
func opened(id, tool string, input json.RawMessage, spawns bool) fleet.Item {
	fields := map[string]any{} // The decoder would make a large one.
	unmarshal(input, &fields)
	first := func(keys ...string) string {
		for _, key := range keys {
			if s, _ := fields[key].(string); s != "" {
				return s
			}
		}
		return ""
	}
	item := fleet.Item{Kind: fleet.ItemToolOpened, ID: id, Name: tool, Spawns: spawns}
	if command := first("command"); command != "" && !spawns {
		item.Text, item.Digest = command, digest([]byte(command))
		return item
	}
	item.Text = cmp.Or(first("file_path", "filePath", "pattern", "url", "query", "description", "path"), text.Head(cmp.Or(first("prompt"), string(input)), 200))
	// A looping model may vary what is only a label. Where there is nothing else, it is the input.
	if len(fields) > 1 {
		delete(fields, "description")
	}
	if canonical, err := json.Marshal(fields); err == nil && fields != nil {
		input = canonical
	}
	item.Digest = digest(input)
	return item
}

func digest(input []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(input) // A hash never fails to write.
	return h.Sum64()
}
