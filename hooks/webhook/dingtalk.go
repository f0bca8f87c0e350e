package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A robot that gets more than 20 posts in a minute refuses all for ten minutes,
// with one of two codes.
const (
	dingTalkPenalty    = 10 * time.Minute
	dingTalkTooFast    = "410100"
	dingTalkTooFastOld = "130101"
)

// dingTalkMessage is of the text type, in which no markup takes effect. It has
// no "at" member, without which an @ in the text notifies nobody.
type dingTalkMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

// newDingTalkMessage lays r out for people. The widths keep the fullest report,
// once escaped as JSON, under the robot's limit of 20,000 bytes.
func newDingTalkMessage(r Report) dingTalkMessage {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %d to report", clip(r.Title, 200), r.Total)
	for _, e := range r.Entries {
		fmt.Fprintf(&b, "\n\n%d %s", e.Count, e.Kind)
		if e.Others {
			b.WriteString(" under other names")
			continue
		}
		part := func(label, text string, width int) {
			if text != "" {
				// Quoting keeps a line break in the text from passing as one of ours.
				b.WriteString(label + clip(strconv.Quote(text), width))
			}
		}
		part(" on ", e.Name, 100)
		part(", group ", e.Group, 60)
		b.WriteString("\nfirst at " + e.First.Format(time.RFC3339))
		part(", id ", e.ID, 60)
		if e.Attempts > 0 {
			fmt.Fprintf(&b, ", attempt %d", e.Attempts)
		}
		part("\nerror: ", e.Error, 300)
		part("\nbody: ", string(e.Body), 300)
	}
	m := dingTalkMessage{Type: "text"}
	m.Text.Content = b.String()
	return m
}

// dingTalkSign returns the values of the query parameters timestamp and sign.
// The robot accepts them for an hour, so each post gets its own.
func dingTalkSign(secret string, now time.Time) (timestamp, sign string) {
	timestamp = strconv.FormatInt(now.UnixMilli(), 10)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "\n" + secret))
	return timestamp, base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
