package headroom

import (
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/midwatch/midwatch/internal/base/units"
)

func TestWithinCgroups(t *testing.T) {
	const host = 1000
	type cgroups = map[string]string // files below /sys/fs/cgroup
	for _, tt := range []struct {
		name, member string
		files        cgroups
		want         units.Size
	}{
		{"no cgroups", "", nil, host},
		{"v2", "0::/a", cgroups{"a/memory.max": "500", "a/memory.current": "200"}, 300},
		{"v2 unlimited", "0::/a", cgroups{"a/memory.max": "max", "a/memory.current": "200"}, host},
		{"v2 roomier than the host", "0::/a", cgroups{"a/memory.max": "5000", "a/memory.current": "200"}, host},
		{"v2 over its limit", "0::/a", cgroups{"a/memory.max": "500", "a/memory.current": "600"}, 0},
		{"v2 with unknown use", "0::/a", cgroups{"a/memory.max": "500"}, host},
		{"v2 with cache to reclaim", "0::/", cgroups{
			"memory.max": "500", "memory.current": "450", "memory.stat": "active_file 7\ninactive_file 100",
		}, 150},
		{"v2 under a tighter parent", "0::/a/b", cgroups{
			"a/b/memory.max": "500", "a/b/memory.current": "100",
			"a/memory.max": "900", "a/memory.current": "850",
			"a/sibling/memory.max": "1", "a/sibling/memory.current": "1",
		}, 50},
		{"v1", "5:cpu,cpuacct:/b\n4:memory:/a\n0::/", cgroups{
			"memory/a/memory.limit_in_bytes": "500", "memory/a/memory.usage_in_bytes": "450",
			"memory/a/memory.stat":           "inactive_file 7\ntotal_inactive_file 100",
			"memory/b/memory.limit_in_bytes": "1", "memory/b/memory.usage_in_bytes": "1",
		}, 150},
		{"v1 unlimited", "4:memory:/", cgroups{
			"memory/memory.limit_in_bytes": "9223372036854771712", "memory/memory.usage_in_bytes": "200",
		}, host},
		{"v1 in a container, which sees its group as the top", "4:memory:/docker/abc", cgroups{
			"memory/memory.limit_in_bytes": "500", "memory/memory.usage_in_bytes": "200",
		}, 300},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(tt.member + "\n")}}
		for name, content := range tt.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(content + "\n")}
		}
		if got := withinCgroups(root, host); got != tt.want {
			t.Errorf("%s: %d free, want %d", tt.name, got, tt.want)
		}
	}
}

func TestDiskIsUnknownOnlyWhereItCannotLook(t *testing.T) {
	dir := t.TempDir()
	if space, _ := Disk(dir); space == nil {
		t.Error("unknown for a folder that exists")
	}
	if space, inodes := Disk(filepath.Join(dir, "missing")); space != nil || inodes != nil {
		t.Errorf("a missing folder has %v and %v", space, inodes)
	}
}
