package event

import "encoding/json"

// Content is what visitors see of an item. Webhooks carry none, so it is read
// from the CMS or the site.
type Content struct {
	Title       string `json:"title,omitempty"`
	URL         string `json:"url,omitempty"`
	Description string `json:"description,omitempty"`
	// Text is plain text, with that of embedded components and linked items.
	Text string `json:"text,omitempty"`
	// Fields is the CMS's own object of fields, whose shape each site defines.
	Fields json.RawMessage `json:"fields,omitempty"`
}
