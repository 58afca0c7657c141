package command

import (
	"strings"

	"github.com/cmsgate/cmsgate/config"
)

const (
	// tailShown is how many bytes of output an outcome carries.
	tailShown = 1800
	// tailKept is far more, so that a secret which the cut would split is whole when it is masked.
	tailKept = 32 << 10
)

// tail keeps the end of what is written to it.
type tail struct {
	kept []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if len(t.kept) > 2*tailKept {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-tailKept:]...)
	}
	return len(p), nil
}

func (t *tail) text(redactor *config.Redactor) string {
	text := strings.TrimSpace(redactor.Redact(string(t.kept)))
	if len(text) > tailShown {
		text = "…" + text[len(text)-tailShown:]
	}
	return strings.ToValidUTF8(text, "")
}
