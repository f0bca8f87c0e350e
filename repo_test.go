package chanmq_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func TestAProgramCompilesOnlyWhatItImports(t *testing.T) {
	heavy := []string{"nats-io/nats.go", "nats-io/nats-server", "nsqio/go-nsq", "nsqio/nsq/", "amqp091-go", "opentelemetry", "goleak"}
	for pkg, allowed := range map[string]string{
		"./bind": "", "./adapters/memmq": "", "./adapters/httpsqs": "", "./hooks/webhook": "",
		"./adapters/natsmq": "nats-io/nats.go", "./adapters/nsqmq": "nsqio/go-nsq", "./adapters/rabbitmq": "amqp091-go",
	} {
		deps := goTool(t, "list", "-deps", pkg)
		for _, module := range heavy {
			if strings.Contains(deps, module) != (module == allowed) {
				t.Errorf("%s: depending on %s should be %v", pkg, module, module == allowed)
			}
		}
		if strings.HasPrefix(pkg, "./adapters") && strings.Contains(deps, "chanmq/bind") {
			t.Errorf("%s imports bind", pkg)
		}
	}
}

// files returns the text of the repository's files that have an extension, by path.
func files(t *testing.T, ext string) map[string]string {
	t.Helper()
	texts, repo := map[string]string{}, os.DirFS(".")
	if err := fs.WalkDir(repo, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ext {
			return err
		}
		text, err := fs.ReadFile(repo, path)
		texts[path] = string(text)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return texts
}

// A Go block in the docs is a whole file, which is vetted here, or an excerpt of
// one that the build compiles.
func TestCodeInTheDocsCompiles(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	var source strings.Builder
	for _, text := range files(t, ".go") {
		source.WriteString(squeeze(text))
	}
	block := regexp.MustCompile("(?s)```go\n(.*?)```")
	for page, text := range files(t, ".md") {
		for i, match := range block.FindAllStringSubmatch(text, -1) {
			code := match[1]
			if strings.Contains(source.String(), squeeze(code)) {
				continue
			}
			if !strings.HasPrefix(code, "package ") {
				t.Errorf("%s: this is in no Go file:\n%s", page, code)
				continue
			}
			path := filepath.Join(t.TempDir(), fmt.Sprintf("block%d.go", i))
			if err := os.WriteFile(path, []byte(code), 0o600); err != nil {
				t.Fatal(err)
			}
			goTool(t, "vet", path)
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./-]+\.(?:md|svg|go))(?:#[\w-]+)?\)`)
	for page, text := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), match[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
