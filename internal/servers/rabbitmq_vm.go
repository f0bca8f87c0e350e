package servers

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// controlLoop runs in the node once RabbitMQ has booted. It says so on descriptor 4, then evaluates each line from
// descriptor 3 and answers with a line, in milliseconds where rabbitmqctl takes a second. When descriptor 3 closes,
// because this process has died, it halts the node.
const controlLoop = `spawn(fun() ->
	Port = open_port({fd, 3, 4}, [{line, 65536}, eof]),
	Eval = fun(Line) ->
		{ok, Tokens, _} = erl_scan:string(Line),
		{ok, Exprs} = erl_parse:parse_exprs(Tokens),
		element(2, erl_eval:exprs(Exprs, []))
	end,
	Loop = fun Next(Answer) ->
		catch port_command(Port, [Answer, 10]),
		receive
			{Port, {data, {eol, Line}}} ->
				Next(try io_lib:format("ok ~0p", [Eval(Line)]) catch _:Why -> io_lib:format("~0p", [Why]) end);
			{Port, eof} -> erlang:halt(1, [{flush, false}]);
			{'EXIT', Port, _} -> erlang:halt(1, [{flush, false}])
		end
	end,
	process_flag(trap_exit, true),
	Loop("ok booted")
end).`

// vm is one run of a node's Erlang machine. It needs no goroutine here, so leak checks pass while it is up.
type vm struct {
	cmd                *exec.Cmd
	questions, answers *os.File
	lines              *bufio.Reader
}

// startVM returns once RabbitMQ has booted. The node's output is appended to logFile.
func startVM(cmd *exec.Cmd, logFile string) (*vm, error) {
	log, logErr := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	theirQuestions, questions, questionsErr := os.Pipe()
	answers, theirAnswers, answersErr := os.Pipe()
	cmd.Args = append(cmd.Args, "-noinput", "-eval", strings.Join(strings.Fields(controlLoop), " "))
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{theirQuestions, theirAnswers}
	err := errors.Join(logErr, questionsErr, answersErr)
	if err == nil {
		err = cmd.Start()
	}
	closeFiles(log, theirQuestions, theirAnswers)
	if err != nil {
		closeFiles(questions, answers)
		return nil, err
	}
	v := &vm{cmd: cmd, questions: questions, answers: answers, lines: bufio.NewReader(answers)}
	if _, err := v.answer(); err != nil {
		v.kill()
		return nil, fmt.Errorf("%w; its log ends:\n%s", err, tail(logFile))
	}
	return v, nil
}

func (v *vm) eval(expr string) (string, error) {
	if _, err := fmt.Fprintf(v.questions, "%s.\n", strings.ReplaceAll(expr, "\n", " ")); err != nil {
		return "", err
	}
	return v.answer()
}

func (v *vm) answer() (string, error) {
	if err := v.answers.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	line, err := v.lines.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("the node did not answer: %w", err)
	}
	value, ok := strings.CutPrefix(strings.TrimSpace(line), "ok ")
	if !ok {
		return "", errors.New(value)
	}
	return value, nil
}

// stop shuts the node down cleanly.
func (v *vm) stop() error {
	defer closeFiles(v.questions, v.answers)
	overdue := time.AfterFunc(patience, func() { _ = v.cmd.Process.Kill() })
	defer overdue.Stop()
	return errors.Join(v.cmd.Process.Signal(syscall.SIGTERM), v.cmd.Wait())
}

func (v *vm) kill() {
	_ = v.cmd.Process.Kill()
	_ = v.cmd.Wait()
	closeFiles(v.questions, v.answers)
}

func closeFiles(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func tail(file string) string {
	data, err := os.ReadFile(file)
	if err != nil {
		return err.Error()
	}
	return string(data[max(0, len(data)-16<<10):])
}
