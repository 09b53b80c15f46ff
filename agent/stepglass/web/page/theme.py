"""Gradio's components in the timeline's colours, whose texts have a contrast of at least 4.5 to 1."""

import gradio as gr

COLOURS = {
    "body_text_color_subdued": "soft",
    "block_info_text_color": "soft",
    "block_label_text_color": "soft",
    "block_title_text_color": "soft",
    "input_placeholder_color": "soft",
    "checkbox_border_color": "soft",
    "border_color_primary": "line",
    "button_primary_background_fill": "accent",
    "button_primary_background_fill_hover": "accent",
    "button_primary_border_color": "accent",
    "button_primary_text_color": "card",
    "button_cancel_background_fill": "red",
    "button_cancel_background_fill_hover": "red",
    "button_cancel_text_color": "card",
}
LIGHT = {"soft": "#63636d", "line": "#e4e4e7", "accent": "#0f766e", "card": "#fff", "red": "#b91c1c"}
DARK = {"soft": "#a1a1aa", "line": "#303036", "accent": "#2dd4bf", "card": "#18181b", "red": "#fca5a5"}


def theme() -> gr.themes.Base:
    colours = {name: LIGHT[colour] for name, colour in COLOURS.items()}
    colours |= {f"{name}_dark": DARK[colour] for name, colour in COLOURS.items()}
    return gr.themes.Default(
        primary_hue="teal",
        neutral_hue="zinc",
        radius_size="lg",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "Menlo", "Consolas", "monospace"],
    ).set(**colours)
