import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkBreaks from "remark-breaks";
import remarkGfm from "remark-gfm";

/** Only links that leave the gateway: a relative one would carry the reader's cookie to a route of the author's choice. */
function outsideUrl(text: string): string | undefined {
  const url = URL.parse(text);
  return url && ["http:", "https:", "mailto:"].includes(url.protocol) && url.origin !== location.origin
    ? url.href
    : undefined;
}

function OutsideLink({ href, children }: { href?: string; children?: ReactNode }): ReactNode {
  if (!href) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}

const COMPONENTS: Components = {
  a: OutsideLink,
  // Loading an image would send whatever the model put in its address to another server.
  img: ({ src, alt }) => <OutsideLink href={src as string | undefined}>[image{alt && `: ${alt}`}]</OutsideLink>,
};

/** For text that nobody vouches for. HTML in it is shown as text. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  return (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={[remarkGfm, remarkBreaks]} components={COMPONENTS} urlTransform={outsideUrl}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
