package github

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/cmsgate/cmsgate/config"
	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/destinations/httpcall"
	"github.com/cmsgate/cmsgate/destinations/internal/trigger"
)

// Type is the `github` destination.
var Type = destinations.Type{Name: "github", Defaults: config.DefaultPolicy(config.Trigger), New: configure}

// GitHub's limits, less the room that the summary takes.
const (
	maxEventType  = 100
	maxInputs     = 25 - 1
	maxInputBytes = trigger.MaxSummaryBytes / 2
)

type keys struct {
	Repository string        `yaml:"repository" required:"true"`
	Token      config.Secret `yaml:"token"      required:"true"`
	APIURL     config.URL    `yaml:"api_url"`

	EventType string `yaml:"event_type"`

	Workflow string            `yaml:"workflow"`
	Ref      string            `yaml:"ref"`
	Inputs   map[string]string `yaml:"inputs"`
}

var (
	repositoryName = regexp.MustCompile(`^[\w-]+/\.*[\w-][\w.-]*$`)
	workflowName   = regexp.MustCompile(`^(\d+|[^/]+\.ya?ml)$`)
)

func configure(destination config.Destination) (destinations.Target, error) {
	var own keys
	if err := destination.Section.Decode(&own); err != nil {
		return destinations.Target{}, err
	}
	own.Workflow = strings.TrimPrefix(own.Workflow, ".github/workflows/")
	if err := cmp.Or(own.check(destination.Section), own.checkInputs(destination.Section)); err != nil {
		return destinations.Target{}, err
	}
	if own.Workflow == "" {
		return destinations.Target{Trigger: repositoryDispatch{
			endpoint:  own.endpoint("dispatches"),
			eventType: cmp.Or(own.EventType, "cmsgate"),
		}}, nil
	}
	return destinations.Target{Trigger: workflowDispatch{
		endpoint: own.endpoint("actions", "workflows", url.PathEscape(own.Workflow), "dispatches"),
		ref:      cmp.Or(own.Ref, "main"),
		inputs:   own.Inputs,
	}}, nil
}

func (k keys) check(section *config.Section) error {
	switch {
	case !repositoryName.MatchString(k.Repository):
		return section.Errorf("repository", "must be owner/name, such as acme/website")
	case !httpguts.ValidHeaderFieldValue(k.Token.Reveal()):
		return section.Errorf("token", "has a line break or control character; remove it")
	case utf8.RuneCountInString(k.EventType) > maxEventType:
		return section.Errorf("event_type", "is longer than the %d characters that GitHub allows", maxEventType)
	case k.Workflow == "" && (k.Ref != "" || len(k.Inputs) > 0):
		return section.Errorf("workflow", "is required with ref or inputs; a repository dispatch takes neither")
	case k.Workflow != "" && k.EventType != "":
		return section.Errorf("event_type", "does not apply together with workflow; remove one of them")
	case k.Workflow != "" && !workflowName.MatchString(k.Workflow):
		return section.Errorf("workflow", "must be the workflow's file name, such as deploy.yml, or its id")
	}
	return nil
}

func (k keys) checkInputs(section *config.Section) error {
	size := 0
	for name, value := range k.Inputs {
		if strings.EqualFold(name, summaryInput) {
			return section.Errorf("inputs."+name, "is set by cmsgate; remove it")
		}
		size += len(name) + len(value)
	}
	if len(k.Inputs) > maxInputs || size > maxInputBytes {
		return section.Errorf("inputs", "GitHub has room for %d inputs and %d KiB beside the summary", maxInputs, maxInputBytes>>10)
	}
	return nil
}

func (k keys) endpoint(path ...string) *httpcall.Endpoint {
	api := &url.URL{Scheme: "https", Host: "api.github.com"}
	if !k.APIURL.IsZero() {
		api = k.APIURL.Reveal()
	}
	api.Path = cmp.Or(api.Path, "/")
	return &httpcall.Endpoint{
		Client: httpcall.New(1),
		URL:    api.JoinPath("repos", k.Repository).JoinPath(path...),
		Header: http.Header{
			"Accept":               {"application/vnd.github+json"},
			"Authorization":        {"Bearer " + k.Token.Reveal()},
			"Content-Type":         {httpcall.JSON},
			"X-Github-Api-Version": {"2022-11-28"},
		},
	}
}
