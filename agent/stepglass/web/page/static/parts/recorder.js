// The microphone. A recording becomes an attachment, unless it is cancelled.
const NO_MICROPHONE = {
  NotAllowedError: "This page may not use the microphone. Allow it in the browser's settings for the site.",
  NotFoundError: "No microphone was found.",
};

class Recorder {
  constructor(onFile, say) {
    const button = $("#record");
    button.onclick = async () => {
      if (!navigator.mediaDevices) return say("A browser gives the microphone only to a page on https or localhost.");
      button.disabled = true;
      try {
        const file = await this.record(await navigator.mediaDevices.getUserMedia({ audio: true }));
        if (file) onFile(file);
      } catch (error) {
        say(NO_MICROPHONE[error.name] ?? `The microphone cannot be used: ${error.message}`);
      }
      button.disabled = false;
    };
  }

  async record(stream) {
    const [row, recorder, pieces, began] = [$("#recorder"), new MediaRecorder(stream), [], Date.now()];
    const tick = () => (row.firstElementChild.textContent = `Recording: ${Math.round((Date.now() - began) / 1000)} s`);
    const timer = setInterval(tick, 500);
    let wanted = true;
    recorder.ondataavailable = ({ data }) => pieces.push(data);
    $("#keep-recording").onclick = () => recorder.stop();
    $("#cancel-recording").onclick = () => ((wanted = false), recorder.stop());
    recorder.start();
    tick();
    row.hidden = false;
    $("#keep-recording").focus();
    await new Promise((resolve) => (recorder.onstop = resolve));
    clearInterval(timer);
    for (const track of stream.getTracks()) track.stop();
    row.hidden = true;
    const kind = /ogg|webm/.exec(pieces[0]?.type)?.[0] ?? "m4a";
    return wanted && new File(pieces, `recording.${kind}`);
  }
}
