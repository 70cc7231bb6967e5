package memory

import (
	"strings"
	"sync"
)

// stopWords say nothing of what a text is about. Words that double as the
// names of tools, such as "go" and "make", are not among them.
var stopWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(stopWordList) {
		words[word] = true
	}
	return words
})

const stopWordList = `
	a an the this that these those each every any some all both either neither
	another other such same own few more most much many no not nor only
	i me my mine myself we us our ours ourselves you your yours yourself yourselves
	he him his himself she her hers herself it its itself they them their theirs themselves
	what which who whom whose when where why how whether
	am is are was were be been being have has had having do does did doing
	can cannot could may might must shall should will would
	and or but if so as because although though unless while until than then
	about above after against among at before below between by down during for from
	in into of off on onto out over through to under up upon via with within without
	again also ever here there just now once too very yet please

	s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn
	won wouldn shouldn couldn mustn

	的 了 是 在 和 我 你 我们 你们 他们 这个 那个 一个 什么 怎么 如何 可以 没有 是什
	の は が を に で と も です ます した して ない いる ある する この その から まで すか ませ せん
	니다 습니 입니 합니 에서 으로
`
