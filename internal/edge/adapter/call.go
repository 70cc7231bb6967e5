package adapter

import (
	"cmp"
	"encoding/json"
	"hash/fnv"

	"github.com/midwatch/midwatch/internal/base/text"
	"github.com/midwatch/midwatch/internal/fleet"
)

// toolOpened returns the item for the start of a tool call whose input is a JSON object.
func toolOpened(id, tool string, input json.RawMessage, spawns bool) fleet.Item {
	fields := map[string]any{} // Given a nil map, the decoder would make a large one.
	unmarshal(input, &fields)
	firstText := func(keys ...string) string {
		for _, key := range keys {
			if s, _ := fields[key].(string); s != "" {
				return s
			}
		}
		return ""
	}
	item := fleet.Item{Kind: fleet.ItemToolOpened, ID: id, Name: tool, Spawns: spawns}
	if command := firstText("command"); command != "" && !spawns {
		item.Text = command
		item.Digest = digest([]byte(command))
		return item
	}
	item.Text = cmp.Or(
		firstText("file_path", "filePath", "pattern", "url", "query", "description", "path"),
		text.Head(cmp.Or(firstText("prompt"), string(input)), 200),
	)
	// The digest leaves out the description, since a looping model may vary what is only a label.
	// A description that stands alone is the input, though.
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
